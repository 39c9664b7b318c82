#include "weft/backends/cpu/kernels/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "weft/backends/cpu/simd/simd.h"

namespace weft::detail::cpu {
namespace {

template <int64_t bytes>
void copy_plane(std::byte* to, const std::byte* from, const Plane& plane) {
  const Plane p = plane;
  if constexpr (bytes == 4 || bytes == 8) {
    static const VectorMoves& moves = vector_moves(bytes == 4 ? f32 : f64);
    if (p.to_column == 1 && (p.from_column == 0 || p.from_column == 1)) return moves.copy_rows(to, from, p);
    if (p.to_column == 1 && p.from_row == 1) return moves.transpose(to, from, p);
  }
  for (int64_t row = 0; row < p.rows; ++row) {
    std::byte* target = to + row * p.to_row * bytes;
    const std::byte* source = from + row * p.from_row * bytes;
    if (p.to_column == 1 && p.from_column == 1) {
      std::memcpy(target, source, p.columns * bytes);
      continue;
    }
    for (int64_t i = 0; i < p.columns; ++i) {
      std::memcpy(target + i * p.to_column * bytes, source + i * p.from_column * bytes, bytes);
    }
  }
}

/// Removes a loop, and returns its size and its two strides. A loop that does not exist has size 1.
std::array<int64_t, 3> take_loop(LoopNest& nest, int64_t axis) {
  if (axis < 0) return {1, 0, 0};
  const std::array loop{nest.sizes[axis], nest.strides[0][axis], nest.strides[1][axis]};
  for (Sizes* list : {&nest.sizes, &nest.strides[0], &nest.strides[1]}) list->erase(list->begin() + axis);
  return loop;
}

}  // namespace

PlaneCopy plane_copy(int64_t element_bytes) {
  static constexpr std::array copies{copy_plane<1>, copy_plane<2>, copy_plane<4>, copy_plane<8>, copy_plane<16>};
  return copies.at(std::countr_zero(static_cast<uint64_t>(element_bytes)));
}

StridedCopy::StridedCopy(const Sizes& sizes, const Strides& to, const Strides& from, int64_t element_bytes, int threads)
    : outer_(collapsed({sizes, {to, from}})),
      element_bytes_(element_bytes),
      copy_(plane_copy(element_bytes)),
      team_(threads, static_cast<double>(product(sizes)), product(sizes)) {
  const auto columns = take_loop(outer_, std::ssize(outer_.sizes) - 1);
  // The rows run along the source's contiguous axis, so that a transposition uses whole cache lines on both sides.
  const int64_t contiguous = std::ranges::find(outer_.strides[1], 1) - outer_.strides[1].begin();
  const auto rows = take_loop(outer_, std::min(contiguous, std::ssize(outer_.sizes) - 1));
  plane_ = {rows[0], columns[0], rows[1], columns[1], rows[2], columns[2]};
  planes_ = product(sizes) == 0 ? 0 : product(outer_.sizes);
}

void StridedCopy::operator()(std::byte* to, const std::byte* from) const {
  if (planes_ == 1 && team_.tasks() == 1) return copy_(to, from, plane_);
  const int64_t rank = std::ssize(outer_.sizes);
  team_.run([&](int task) {
    const bool by_planes = planes_ >= team_.tasks(), by_rows = !by_planes && plane_.rows >= team_.tasks();
    const Range planes = by_planes ? team_.share(task, planes_) : Range{0, planes_};
    const Range rows = by_rows ? team_.share(task, plane_.rows) : Range{0, plane_.rows};
    const Range columns = by_planes || by_rows ? Range{0, plane_.columns} : team_.share(task, plane_.columns);
    Plane part = plane_;
    part.rows = rows.size();
    part.columns = columns.size();
    const int64_t first_to = rows.begin * part.to_row + columns.begin * part.to_column;
    const int64_t first_from = rows.begin * part.from_row + columns.begin * part.from_column;
    for (int64_t p = planes.begin; p < planes.end; ++p) {
      copy_(to + (first_to + offset_at(p, outer_.sizes, outer_.strides[0], rank)) * element_bytes_,
            from + (first_from + offset_at(p, outer_.sizes, outer_.strides[1], rank)) * element_bytes_, part);
    }
  });
}

}  // namespace weft::detail::cpu
