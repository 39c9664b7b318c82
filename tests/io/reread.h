#pragma once

#include "scratch.h"
#include "testing.h"
#include "weft/io/file.h"

namespace weft::testing {

/// The module as it comes back from a file. Checks that saving it twice gives equal bytes.
inline GraphModule reread(const GraphModule& module) {
  const Scratch scratch;
  save_graph(scratch / "first", module);
  save_graph(scratch / "second", module);
  CHECK(detail::read_file(scratch / "first") == detail::read_file(scratch / "second"));
  return load_graph(scratch / "first");
}

inline Program program_of(const GraphModule& module) {
  return compile(module.inputs(), module.outputs(), {.updates = module.updates()});
}

}  // namespace weft::testing
