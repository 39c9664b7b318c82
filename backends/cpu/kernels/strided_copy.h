// Data movement by element size.
#pragma once

#include <cstddef>

#include "weft/backends/cpu/parallel.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail::cpu {

/// A block of rows and columns in two arrays. Strides count elements.
struct Plane {
  int64_t rows, columns;
  int64_t to_row, to_column, from_row, from_column;
};

using PlaneCopy = void (*)(std::byte* to, const std::byte* from, const Plane& plane);

PlaneCopy plane_copy(int64_t element_bytes);

/// Copies between two arrays of any strides.
class StridedCopy {
 public:
  StridedCopy(const Sizes& sizes, const Strides& to, const Strides& from, int64_t element_bytes, int threads = 1);

  void operator()(std::byte* to, const std::byte* from) const;

 private:
  LoopNest outer_;
  int64_t planes_;
  Plane plane_{};
  int64_t element_bytes_;
  PlaneCopy copy_;
  Team team_;
};

}  // namespace weft::detail::cpu
