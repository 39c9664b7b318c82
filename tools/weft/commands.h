// What the subcommands of `weft` do.
#pragma once

#include <iosfwd>

#include "weft/backends/compile.h"

namespace weft::tool {

/// Answers each line of `requests` with a line, as tests/conformance/README.md describes.
void serve_requests(std::istream& requests, std::ostream& answers, const CompileOptions& options);

/// Plans each request for `cuda` on an sm_90 GPU, which need not exist, and answers how many cubins hold its kernels.
void compile_requests(std::istream& requests, std::ostream& answers, CompileOptions options);

/// A line for each kernel, or only for those of one backend or one name, with its dtypes.
void list_kernels(std::ostream& out, const std::string& backend, const std::string& name);

void list_devices(std::ostream& out);

}  // namespace weft::tool
