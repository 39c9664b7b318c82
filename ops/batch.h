// What an op's `batch` rule is given. The rule computes the node for all members of a `vmap` at once.
#pragma once

#include <functional>

#include "weft/core/graph/op/op.h"
#include "weft/ops/checks.h"

namespace weft::detail {

/// A value that differs among the members is mapped: it has them as one more axis, in front. A rule returns the node's
/// outputs, mapped or not, and may leave out `xshape`. It returns nothing if it cannot serve this node.
class Batch {
 public:
  const Op& op;
  Dim size;
  /// At least one is mapped. One of which only the shape is read never is.
  Values inputs;
  /// The types of the node's inputs and outputs, as one member sees them.
  InputTypes types;
  std::vector<TensorType> results;
  /// Maps the op's decomposition in its place.
  std::function<Values()> decomposed{};

  bool is_mapped(size_t input) const { return inputs[input].defined() && inputs[input].rank() > types[input]->rank(); }

  /// The input with an axis of members, along which it is repeated if it has none.
  Value mapped(size_t input) const;
  Values all_mapped() const;

  /// The input, which broadcasts against mapped values whose members have `rank` axes.
  Value padded(size_t input, int64_t rank) const;

  /// Where a member's axis of the first input lies once that is mapped.
  int64_t axis(int64_t member_axis) const { return normalize_axis(member_axis, *types[0]) + 1; }
  Axes axes(const Axes& member_axes) const;

  /// The mapped output that has the elements of y, in their order.
  Value result(const Value& y, size_t output = 0) const;

  /// Applies the op to other inputs, and gives its outputs the members' shapes.
  Values applied(const Values& to) const { return applied(op, to); }

  /// The same, with other values for the attributes that the op has from its base T.
  template <class T>
  Values applied_with(const T& attributes, const Values& to) const {
    return applied(with_attributes(attributes), to);
  }

  template <class T>
  Op with_attributes(const T& attributes) const {
    Op copy = op.edited([](const Field& /*field*/) {});
    const_cast<T&>(copy.get<T>()) = attributes;  // No one else has the copy yet.
    return copy;
  }

  /// The rule of an op that works along its attribute `axis`, and treats all other axes alike.
  template <class T>
  Values along(T attributes) const {
    Values rows = all_mapped();
    for (Value& row : rows) row = as_row(row);
    attributes.axis = lenient_axis(attributes.axis, *types[0]) + 1;
    return applied_with(attributes, rows);
  }

 private:
  Values applied(const Op& changed, const Values& to) const;
  static Value as_row(const Value& mapped);
};

/// x with an axis of members, unless it has more than the `rank` axes of one.
Value with_members(const Value& x, int64_t rank, const Dim& size);

}  // namespace weft::detail
