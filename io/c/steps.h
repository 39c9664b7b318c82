#pragma once

// The C of single steps.

#include "weft/backends/loops/nest.h"
#include "weft/io/c/source.h"

namespace weft::detail::c {

void write_nest(const StepText& step, const Nest& nest);

/// By the name of the kernel, for those that are no nests.
const std::map<std::string, void (*)(const StepText&), std::less<>>& step_writers();

}  // namespace weft::detail::c
