#pragma once

#include "weft/core/tensor/dim_parts.h"
#include "weft/ops/rules.h"

namespace weft::detail::onnx {

/// The batch of a static export, under a name. The file's reshapes hold the size that it was exported with.
class FreeBatch {
 public:
  FreeBatch(Dim size, int64_t exported) : size_(std::move(size)), exported_(exported) {}

  /// The target of a reshape, with the batch in the axis that its elements fall into.
  Shape followed(const Shape& from, Shape to) {
    const auto carries = [&](const Dim& dim) { return !dim.is_constant() && dim / size_ * size_ == dim; };
    const int64_t axis = std::ranges::find_if(from, carries) - from.begin();
    if (axis == std::ssize(from) || std::ranges::any_of(to, carries)) return to;
    const Dim count = product(from) / size_ * exported_;
    if (const auto unknown = std::ranges::find(to, Dim(-1)); unknown != to.end()) *unknown = count / -product(to);
    require(!to.empty() && product(to) == count, "its shape {} pins the batch of {}", to, from);
    const Dim outer = product(sub_shape(from, 0, axis)) * (leads_.contains(from[axis]) ? leads_.at(from[axis]) : 1);
    size_t place = 0;
    Dim before = 1;
    const auto lies_outside = [&](const Dim& dim) {
      return before != outer && outer / (before * dim) * before * dim == outer;
    };
    while (place + 1 < to.size() && lies_outside(to[place])) before = before * to[place++];
    // A batch of 1 could join either neighbour. Rows are joined far more often than features.
    if (exported_ == 1 && place > 0 && place + 1 == to.size() && before == outer && axis + 1 < std::ssize(from))
      before = before / to[--place];
    const Dim lead = outer / before, rest = to[place] / exported_;
    require(rest * exported_ == to[place] && rest / lead * lead == rest, "its shape {} pins the batch of {}", to, from);
    to[place] = rest * size_;
    require(leads_.emplace(to[place], lead).first->second == lead, "its shape {} may join the batch of {} in two ways",
            to, from);
    return to;
  }

 private:
  Dim size_;
  int64_t exported_;
  DimMap<Dim> leads_;  // Of each size that joins several axes, the product of those before the batch.
};

}  // namespace weft::detail::onnx
