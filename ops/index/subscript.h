// Indexing as in NumPy. Python's `x[1, 2:, None, ..., ids]` is `x[{1, range(2, {}), new_axis, ellipsis, ids}]`.
#pragma once

#include "weft/ops/operand.h"

// C++20 reads x[1, 2] as x[2], and has deprecated that.
#ifdef __clang__
#pragma clang diagnostic error "-Wdeprecated-comma-subscript"
#else
#pragma GCC diagnostic error "-Wcomma-subscript"
#endif

namespace weft {

/// What stands in the brackets: a position, a `range`, `new_axis`, `ellipsis`, a Value or a Tensor of integers, or a
/// list of those in braces. Negative positions count from the end, and one that is out of range is an error.
class Subscript {
 public:
  /// Not public API.
  struct Item {
    enum class Kind : uint8_t { position, range, new_axis, ellipsis, indices } kind;
    std::optional<Dim> start{}, end{};
    int64_t step = 1;
    std::optional<Operand> indices{};
  };

  template <std::integral T>
  Subscript(T position, Location where = {}) : Subscript(Dim(position), where) {}
  Subscript(const Dim& position, Location where = {});
  Subscript(const Value& indices, Location where = {});
  Subscript(const Tensor& indices, Location where = {});
  Subscript(Item::Kind kind, Location where = {});
  Subscript(std::initializer_list<Subscript> list, Location where = {});
  ~Subscript();

  // The rest is not public API.
  std::vector<Item> items;
  Location where;
};

/// The positions from `start` up to but not including `end`, as for `slice`. A bound of `{}` is open.
Subscript range(const std::optional<Dim>& start = {}, const std::optional<Dim>& end = {}, int64_t step = 1,
                Location where = {});
/// A new axis of size 1, and all axes that nothing else stands for.
inline constexpr auto new_axis = Subscript::Item::Kind::new_axis, ellipsis = Subscript::Item::Kind::ellipsis;

/// x with `value`, which broadcasts, in place of `x[subscript]`. Of values for one place, the last stays. Here the
/// subscript may also be one bool mask over the first axes.
Value updated(const Located& x, const Subscript& subscript, const Operand& value);
Tensor updated(const Tensor& x, const Subscript& subscript, const Operand& value);

}  // namespace weft
