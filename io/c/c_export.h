#pragma once

// Models as C source, for controllers and microcontrollers. docs/c-export.md describes the files.

#include <map>
#include <string>

#include "weft/io/graph/graph_module.h"

namespace weft {

struct CExportOptions {
  /// A number for each named size of the inputs.
  std::map<std::string, int64_t> sizes{};
};

/// Writes `path`, which ends in ".c", and a header beside it. They hold C99 that does what a Program of the module
/// does, updates included, and needs only libm. Throws, naming the op, for complex numbers, 16-bit floats, and an op
/// that has only a kernel of yours.
void save_c(const std::string& path, const GraphModule& module, const CExportOptions& options = {});

}  // namespace weft
