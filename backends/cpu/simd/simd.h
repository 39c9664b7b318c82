// Inner loops on float32 and float64. Each is compiled for several instruction sets, and the best is chosen at run
// time.
#pragma once

#include "weft/backends/cpu/strided_copy.h"
#include "weft/core/tensor/dtype.h"

namespace weft::detail::cpu {

const char* instruction_set();

struct VectorMoves {
  /// The target's rows are contiguous, and the source's are contiguous or one repeated element.
  PlaneCopy copy_rows;
  /// The target's rows and the source's columns are contiguous.
  PlaneCopy transpose;
  /// Adds contiguous rows to contiguous rows, or each to one element.
  PlaneCopy add_rows;
};
const VectorMoves& vector_moves(DType dtype);

/// c = a * b for one panel of columns, where a(i, k) is at `a_rows[i] + a_depths[k]`. Offsets count elements.
struct PanelProduct {
  const std::byte* a;
  const int64_t* a_rows;
  const int64_t* a_depths;
  const std::byte* b;  ///< Its rows can be read up to a whole number of vectors.
  int64_t b_stride;
  std::byte* c;
  const int64_t* c_rows;
  const std::byte* bias;  ///< Optional: one number to add for each column.
  bool accumulates;       ///< Add to what c holds, in place of a bias.
  int64_t rows, depth, columns;
};

struct VectorProduct {
  int64_t lanes;
  int64_t panel_width;  ///< The most columns that `multiply` takes.
  void (*multiply)(const PanelProduct& product);
};
const VectorProduct& vector_product(DType dtype);

/// Where a window meets the image along one axis. Offsets count elements.
struct WindowSpan {
  int64_t offset, count, step;
  int64_t divisor;  ///< This axis's share of what a mean divides by.
};

/// The windows of one channels-last image.
struct ImageWindows {
  std::vector<WindowSpan> rows, columns;
  int64_t channels;
};

/// `x` decides which element of each window counts. A gradient is added to what `to` holds.
using ImagePooling = void (*)(const ImageWindows& windows, const std::byte* x, const std::byte* from, std::byte* to);

struct VectorPooling {
  ImagePooling max, max_select, max_grad, mean, mean_grad;
};
const VectorPooling& vector_pooling(DType dtype);

}  // namespace weft::detail::cpu
