#pragma once

#include "weft/backends/movement.h"
#include "weft/ops/checks.h"

namespace weft::detail::cpu {

/// A row-major array as three axes: those before one axis, that axis, and those after it.
struct AlongAxis {
  int64_t outer = 1, length = 1, inner = 1;

  AlongAxis(const Array& x, int64_t axis) {
    axis = lenient_axis(axis, type_of(x));
    for (int64_t k = 0; k < std::ssize(x.sizes); ++k) (k < axis ? outer : k == axis ? length : inner) *= x.sizes[k];
  }
};

}  // namespace weft::detail::cpu
