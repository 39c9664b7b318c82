#pragma once

#include <optional>

#include "weft/autograd/grad.h"
#include "weft/autograd/graph_function.h"

namespace weft {

struct VmapOptions {
  /// For each input, the axis that holds the members, or `std::nullopt` if each member gets all of it. By default 0.
  std::vector<std::optional<int64_t>> in_axes{};
  /// For each result, the axis that the members take. By default 0.
  Axes out_axes{};
};

/// Applies `function`, which is written for one member, to all members of `inputs` at once, and stacks its results.
/// The mapped axes must have one size, which may be named.
///
/// `function` is called once, now. It may use Parameters and other Values of the graph, take derivatives by them, and
/// hold loops, branches and other `vmap`s. Each member draws its own random numbers. It may not update state, as batch
/// normalization does in training, and what it computes from its arguments has no value outside it.
Values vmap(const ValueList& inputs, const GraphFunction& function, const VmapOptions& options = {});

}  // namespace weft
