// Checks a schedule between passes, so that a pass that breaks it is named, and not the kernel that trips over it.
#pragma once

#include "weft/core/plan/schedule.h"

namespace weft::detail {

/// Whether the environment asks for the checks: WEFT_VERIFY is set, as in the tests, or WEFT_LOG is `debug`.
bool verifies_plans();

/// Throws unless each step reads only what is written before it, and each array lies within its buffer, in the place
/// where its step runs.
void verify(const Schedule& schedule, std::string_view pass);

/// Throws if a step reads arena memory that another value has taken since it was written.
void verify_arena(const Schedule& schedule, const Device* device);

}  // namespace weft::detail
