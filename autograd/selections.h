// `where` guards its gradient. The gradient of a value that reaches the differentiated outputs only through one side of
// a `where` carries that side as its selection. Each elementwise rule on the way back is then kept to the selected
// elements, so that a NaN or an infinity elsewhere cannot meet the zeros there.
#pragma once

#include <map>
#include <tuple>

#include "weft/core/graph/node.h"

namespace weft::detail {

/// The elements of a gradient that may be other than zero.
enum class Selection : int32_t { all };

class Selections {
 public:
  /// The elements of `outer` at which `condition` has the value `side`.
  Selection within(Selection outer, const Value& condition, bool side);

  /// The elements of either.
  Selection merged(Selection a, Selection b);

  /// The elements of a value of `shape` that broadcast to a selected one of the shape `full`.
  Selection unbroadcast(Selection selection, const Shape& full, const Shape& shape);

  /// The same elements under another shape.
  Selection reshaped(Selection selection, const Shape& from, const Shape& to);

  /// The gradient, with zeros where it is not selected.
  Value kept(Selection selection, const Value& gradient) const;

 private:
  struct Entry {
    Selection outer;
    ValueId condition;
    Value mask;  ///< It broadcasts to the gradient's shape.
    bool is_inverted;
  };

  const Entry& at(Selection selection) const { return entries_[static_cast<size_t>(selection) - 1]; }
  Value mask_of(Selection selection) const;

  std::vector<Entry> entries_;
  std::map<std::tuple<Selection, int32_t, int32_t, bool>, Selection> known_;
};

}  // namespace weft::detail
