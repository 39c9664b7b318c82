#pragma once

#include <vector>

#include "weft/core/graph/node.h"

namespace weft::detail {

/// The values whose elements it takes to compute some roots. An op with subgraphs needs only the inputs behind its
/// outputs that are read.
class Liveness {
 public:
  Liveness(const GraphData& graph, const std::vector<ValueId>& roots);

  bool is_read(ValueId id) const { return is_read_.get(id); }

  /// Whether any output of the node is read.
  bool is_needed(int32_t node) const { return is_needed_.get({node}); }

 private:
  void mark(ValueId id) { is_read_[id] = is_needed_[{id.node}] = true; }

  ValueMap<bool> is_read_, is_needed_;
};

}  // namespace weft::detail
