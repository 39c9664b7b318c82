// Matrix products in float32 and float64. Operands are reached through tables of offsets, so the same code serves any
// strides, and the windows of a convolution too.
#pragma once

#include "weft/backends/cpu/simd/simd.h"

namespace weft::detail::cpu {

using Offsets = std::vector<int64_t>;

/// The elements that a matrix has once it is packed.
int64_t packed_count(DType dtype, int64_t depth, int64_t columns);

/// The right operand, whose element (k, j) is at `depths[k] + j * column_stride`.
/// Packed, it is a row of panels, each contiguous and a whole number of vectors wide.
class RightMatrix {
 public:
  /// If it is `stored` in a narrower dtype than the product's, one of its axes is contiguous.
  RightMatrix(DType dtype, Offsets depths, int64_t columns, int64_t column_stride, std::optional<DType> stored = {});

  int64_t depth() const { return std::ssize(depths_); }
  int64_t columns() const { return columns_; }
  int64_t panel_width() const { return product_->panel_width; }
  int64_t packed_bytes() const;
  /// Packs the panels of these columns, which start at the start of a panel.
  /// It may leave out the rows from `depth` on.
  void pack(std::byte* packed, const std::byte* b, Range columns, int64_t depth = INT64_MAX) const;
  /// Packs some rows of one panel.
  void pack_block(std::byte* block, const Weights& b, Range depths, Range columns) const;

 private:
  friend class Gemm;

  int64_t padded(int64_t columns) const;

  Offsets depths_;
  int64_t columns_, column_stride_, bytes_;
  std::optional<int64_t> depth_stride_;  // If the depths are evenly spaced.
  const VectorProduct* product_;
  decltype(WeightLoops::widen) widen_;
};

class Gemm {
 public:
  struct Operands {
    const std::byte* a;
    const std::byte* b;
    std::byte* c;
    const std::byte* bias = nullptr;
    const std::byte* addend = nullptr;  ///< It is laid out like c, and may be c.
    bool is_packed = false;             ///< `b` is what `RightMatrix::pack` made.
    const float* scales = nullptr;      ///< As in `Weights`.
    int64_t block = 0;
  };
  /// A part of the product. Its columns start at the start of a panel.
  struct Block {
    Range rows, depths, columns;
  };

  /// a(i, k) is at `a_rows[i] + a_depths[k]`, and c(i, j) at `c_rows[i] + j`. `by_columns` gives each column j an a of
  /// its own, which lies j elements further on, as in a depthwise convolution.
  Gemm(Offsets a_rows, Offsets a_depths, RightMatrix b, Offsets c_rows, bool by_columns = false);

  const RightMatrix& right() const { return b_; }
  Block whole() const { return {{0, std::ssize(a_rows_)}, {0, b_.depth()}, {0, b_.columns()}}; }
  int64_t panel_width() const { return b_.panel_width(); }
  /// The work of the whole product, as `Team` counts it.
  double work() const;
  int64_t scratch_bytes() const;

  void operator()(const Operands& operands, const Block& block, std::byte* scratch) const;

 private:
  bool by_columns_;
  Offsets a_rows_, a_depths_, c_rows_;
  RightMatrix b_;
  int64_t max_depths_;
};

}  // namespace weft::detail::cpu
