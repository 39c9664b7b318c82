#pragma once

#include <vector>

#include "weft/core/graph/node.h"

namespace weft::detail {

/// The values whose elements it takes to compute some roots. A loop needs only the inputs behind its outputs that are
/// read.
class Liveness {
 public:
  Liveness(const GraphData& graph, const std::vector<ValueId>& roots);

  bool is_read(ValueId id) const { return read_[first_[id.node] + id.output]; }
  /// Whether any output of the node is read.
  bool is_needed(int32_t node) const;

 private:
  void mark(ValueId id) { read_[first_[id.node] + id.output] = true; }

  std::vector<int64_t> first_;  // By node, its place in `read_`.
  std::vector<bool> read_;
};

}  // namespace weft::detail
