#pragma once

// The inner loops of a nest's accumulations and indexed accesses, for any dtype.

#include "weft/backends/cpu/kernels/strided_copy.h"
#include "weft/backends/loops/nest.h"

namespace weft::detail::cpu {

/// Combines each element into its place in the target, whose strides may be 0. If there is a `list`, it says where the
/// target's rows start.
using PlaneFold = void (*)(std::byte* to, std::byte* const* list, const std::byte* from, const Plane& plane);
PlaneFold plane_fold(ScalarOp op, DType dtype);

/// Copies from the rows of a list.
using ListedCopy = void (*)(std::byte* to, std::byte* const* list, const Plane& plane);
ListedCopy listed_copy(int64_t element_bytes);

/// The addresses that indices pick along the rows of a table.
struct IndexList {
  DType dtype;  ///< Of the indices.
  bool wraps;
  int64_t length, step_bytes;

  /// The plane's source is the indices, and its target the table, in bytes. Throws if an index is out of range.
  void operator()(std::byte** list, std::byte* table, const std::byte* indices, const Plane& plane) const;
};

}  // namespace weft::detail::cpu
