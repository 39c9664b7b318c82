#pragma once

#include <vector>

#include "weft/core/graph/node.h"
#include "weft/core/graph/updates.h"

namespace weft::detail {

/// What a Program is asked for.
struct Computation {
  struct Write {
    Parameter target;
    ValueId value;
    Location where;
  };

  Graph graph;
  std::vector<ValueId> inputs, outputs;
  std::vector<Write> writes;
  std::vector<ValueId> checks;  ///< Nodes that run for the errors they may throw.

  /// Checks the request, and adds the graph's effects to the updates.
  static Computation of(const Values& inputs, const Values& outputs, const Updates& updates);

  /// Everything that must be computed.
  std::vector<ValueId> roots() const;

  /// The value of each named size for these tensors. Throws if they do not fit the inputs.
  SizeBindings bind_sizes(const std::vector<TensorType>& fed) const;
};

}  // namespace weft::detail
