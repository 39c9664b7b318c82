#include "weft/backends/cpu/products/gemm.h"

#include <algorithm>
#include <cstring>

#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

// A block of a panel of b stays in the first cache while a block of a blocks past it from the second.
constexpr int64_t panel_block_bytes = 32 << 10, max_block_depths = 256;
constexpr int64_t left_block_bytes = 192 << 10;
constexpr int64_t row_granule = 24;  // Tiles of every height divide it.

// Packing does not repay itself for so few rows, or for rows of b that lie so close.
constexpr int64_t few_rows = 12, close_row_bytes = 256;

/// The size of the fewest equal blocks of at most `limit`.
int64_t even_block(int64_t count, int64_t limit, int64_t granule) {
  return count <= limit ? std::max<int64_t>(count, 1) : round_up(ceil_div(count, ceil_div(count, limit)), granule);
}

}  // namespace

int64_t packed_count(DType dtype, int64_t depth, int64_t columns) {
  return depth * round_up(columns, vector_product(dtype).lanes);
}

RightMatrix::RightMatrix(DType dtype, Offsets depths, int64_t columns, int64_t column_stride,
                         std::optional<DType> stored)
    : depths_(std::move(depths)),
      columns_(columns),
      column_stride_(columns == 1 ? 1 : column_stride),
      bytes_(size_of(dtype)),
      product_(&vector_product(dtype)),
      widen_(stored.value_or(dtype) != dtype ? weight_loops(*stored).widen : nullptr) {
  const int64_t stride = depth() > 1 ? depths_[1] - depths_[0] : 0;
  const auto uneven = [&](int64_t a, int64_t b) { return b - a != stride; };
  if (std::ranges::adjacent_find(depths_, uneven) == depths_.end()) depth_stride_ = stride;
}

int64_t RightMatrix::padded(int64_t columns) const { return (columns + product_->lanes - 1) & -product_->lanes; }

int64_t RightMatrix::packed_bytes() const { return round_up(depth() * padded(columns_) * bytes_, storage_alignment); }

void RightMatrix::pack(std::byte* packed, const std::byte* b, Range columns, int64_t depth) const {
  depth = std::min(depth, this->depth());
  for (int64_t first = columns.begin; first < columns.end && depth > 0; first += product_->panel_width) {
    pack_block(packed + first * this->depth() * bytes_, {b}, {0, depth},
               {first, std::min(first + product_->panel_width, columns.end)});
  }
}

void RightMatrix::pack_block(std::byte* block, const Weights& b, Range depths, Range columns) const {
  const int64_t width = padded(columns.size()), run = depth_stride_ ? depths.size() : 1;
  // The margin's products are dropped, but stale denormals there would be slow.
  if (width != columns.size()) std::memset(block, 0, depths.size() * width * bytes_);
  const PlaneCopy copy = plane_copy(bytes_);
  if (widen_ != nullptr) {
    const int64_t first = depths_[depths.begin] + columns.begin * column_stride_;
    if (depth_stride_ != 1)
      return widen_(block, b, first, {depths.size(), columns.size(), width, 1, *depth_stride_, 1});
    alignas(storage_alignment) std::array<std::byte, panel_block_bytes> wide;
    widen_(wide.data(), b, first, {columns.size(), depths.size(), depths.size(), 1, column_stride_, 1});
    return copy(block, wide.data(), {depths.size(), columns.size(), width, 1, 1, depths.size()});
  }
  for (int64_t k = depths.begin; k < depths.end; k += run) {
    copy(block + (k - depths.begin) * width * bytes_,
         b.elements + (depths_[k] + columns.begin * column_stride_) * bytes_,
         {run, columns.size(), width, 1, depth_stride_.value_or(0), column_stride_});
  }
}

Gemm::Gemm(Offsets a_rows, Offsets a_depths, RightMatrix b, Offsets c_rows, bool by_columns)
    : by_columns_(by_columns),
      a_rows_(std::move(a_rows)),
      a_depths_(std::move(a_depths)),
      c_rows_(std::move(c_rows)),
      b_(std::move(b)),
      max_depths_(std::min(max_block_depths, panel_block_bytes / (panel_width() * b_.bytes_))) {}

double Gemm::work() const {
  constexpr double multiply_adds_per_operation = 3;
  return static_cast<double>(a_rows_.size()) * static_cast<double>(b_.packed_bytes()) / sizeof(float) /
         multiply_adds_per_operation;
}

int64_t Gemm::scratch_bytes() const {
  return round_up(std::min(max_depths_, b_.depth()) * panel_width() * b_.bytes_, storage_alignment);
}

void Gemm::operator()(const Operands& operands, const Block& block, std::byte* scratch) const {
  const int64_t bytes = b_.bytes_, panel = panel_width();
  const int64_t depth_step =
      even_block(block.depths.size(), max_depths_, b_.widen_ != nullptr ? Weights::block_granule : 1);
  const int64_t row_step = even_block(block.rows.size(), left_block_bytes / (depth_step * bytes), row_granule);
  const int64_t b_stride = b_.depth_stride_.value_or(0);
  const bool reads_in_place = b_.widen_ == nullptr && b_.column_stride_ == 1 && b_.depth_stride_ &&
                              (block.rows.size() <= few_rows || std::abs(b_stride) * bytes <= close_row_bytes);
  const auto packed_at = [&](int64_t column, int64_t k) {
    return operands.b + (column * b_.depth() + k * b_.padded(std::min(panel, b_.columns() - column))) * bytes;
  };

  for (int64_t row = block.rows.begin; row < block.rows.end; row += row_step) {
    // An empty sum takes one pass too, which writes the bias or zeros.
    for (int64_t k = block.depths.begin; k < block.depths.end || k == block.depths.begin; k += depth_step) {
      const Range depths{k, std::min(k + depth_step, block.depths.end)};
      const std::byte* bias = k == block.depths.begin ? operands.bias : nullptr;
      const std::byte* addend = k == block.depths.begin ? operands.addend : operands.c;
      for (int64_t column = block.columns.begin; column < block.columns.end; column += panel) {
        const int64_t columns = std::min(panel, block.columns.end - column), width = b_.padded(columns);
        PanelProduct product{operands.a + (by_columns_ ? column * bytes : 0),
                             a_rows_.data() + row,
                             a_depths_.data() + k,
                             scratch,
                             width,
                             operands.c + column * bytes,
                             c_rows_.data() + row,
                             bias != nullptr ? bias + column * bytes : nullptr,
                             addend != nullptr ? addend + column * bytes : nullptr,
                             std::min(row_step, block.rows.end - row),
                             depths.size(),
                             columns};
        if (operands.is_packed) {
          product.b = packed_at(column, k);
          product.b_stride = b_.padded(std::min(panel, b_.columns() - column));
          if (column + 2 * panel <= block.columns.end) {
            product.next_b = packed_at(column + panel, k);
          } else if (depths.end + depths.size() <= block.depths.end) {
            product.next_b = packed_at(block.columns.begin, depths.end);
          }
        } else if (depths.size() > 0 && reads_in_place && width == columns) {
          product.b = operands.b + (b_.depths_[k] + column) * bytes;
          product.b_stride = b_stride;
        } else if (depths.size() > 0) {
          b_.pack_block(scratch, {operands.b, operands.scales, operands.block}, depths, {column, column + columns});
        }
        (by_columns_ ? b_.product_->multiply_by_columns : b_.product_->multiply)(product);
      }
    }
  }
}

}  // namespace weft::detail::cpu
