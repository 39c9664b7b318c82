// Takes size expressions apart, for code that writes them down or translates them.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "weft/core/tensor/sizes.h"

namespace weft::detail {

/// The outermost operation of a Dim that is neither a constant nor a name. `deferred` has only the operand `a`.
struct DimParts {
  enum class Kind { add, multiply, divide, min, max, broadcast, deferred };

  Kind kind;
  Dim a, b;
};

/// Long sums and products are split in the middle, so a walk by recursion stays shallow.
DimParts parts_of(const Dim& dim);
/// The inverse of `parts_of`.
Dim assembled(const DimParts& parts);

/// A function of a size v >= 0: the constant, plus `change * max(v - place, 0)` for each bend. Its numbers are Dims
/// only so that an overflow throws.
struct Piecewise {
  Dim constant{};
  std::map<int64_t, Dim> bends{};  ///< The change of the slope, by place.
};

/// A `min`, `max` or `broadcast` as a function, and its variable, if it is piecewise linear in one size.
std::optional<std::pair<Piecewise, Dim>> flattened(const DimParts& parts);

/// `constant + slope * variable`. Expressions that differ only in the two numbers have the same variable.
struct DimLine {
  int64_t constant, slope;
  Dim variable;
};
DimLine as_line(const Dim& dim);

struct DimHash {
  size_t operator()(const Dim& dim) const;
};

/// Expressions share parts, so a walk must remember those that it has seen, or take exponential time.
template <class T>
using DimMap = std::unordered_map<Dim, T, DimHash>;

}  // namespace weft::detail
