#include "weft/backends/cpu/kernels/folds.h"

#include <array>
#include <bit>
#include <cstring>

#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/cpu/simd/simd.h"

namespace weft::detail::cpu {
namespace {

template <class T, class Combine>
void fold_plane(std::byte* to, std::byte* const* list, const std::byte* from, const Plane& plane) {
  const Plane p = plane;
  constexpr bool adds = std::same_as<Combine, Add>;
  for (int64_t row = 0; row < p.rows; ++row) {
    const T* x = reinterpret_cast<const T*>(from) + row * p.from_row;
    T* y = list != nullptr ? reinterpret_cast<T*>(list[row]) : reinterpret_cast<T*>(to) + row * p.to_row;
    if constexpr (adds && std::floating_point<T>) {
      static const VectorMoves& moves = vector_moves(dtype_of<T>());
      constexpr int64_t least_columns = 8;
      if (p.columns >= least_columns && (p.to_column == 0 || p.to_column == 1)) {
        if (list == nullptr) return moves.add_rows(to, nullptr, from, p);
        moves.add_rows(list[row], nullptr, reinterpret_cast<const std::byte*>(x), {1, p.columns, 0, p.to_column, 0, 1});
        continue;
      }
    }
    if (p.to_column != 0) {
      for (int64_t i = 0; i < p.columns; ++i) y[i * p.to_column] = Combine()(y[i * p.to_column], x[i]);
      continue;
    }
    using Total = std::conditional_t<adds, Wide<T>, T>;
    Total total = *y;
    for (int64_t i = 0; i < p.columns; ++i) total = Combine()(total, Total(x[i]));
    *y = static_cast<T>(total);
  }
}

template <int64_t bytes>
void copy_listed(std::byte* to, std::byte* const* list, const Plane& plane) {
  const Plane p = plane;
  for (int64_t row = 0; row < p.rows; ++row, to += p.to_row * bytes) {
    if (p.from_column == 1 && p.columns > 1) {
      std::memcpy(to, list[row], p.columns * bytes);
      continue;
    }
    for (int64_t i = 0; i < p.columns; ++i) std::memcpy(to + i * bytes, list[row] + i * p.from_column * bytes, bytes);
  }
}

template <class Index>
void list_addresses(const IndexList picks, std::byte** list, std::byte* table, const Index* indices, const Plane p) {
  const int64_t lowest = picks.wraps ? -picks.length : 0;
  for (int64_t row = 0; row < p.rows; ++row) {
    for (int64_t column = 0; column < p.columns; ++column) {
      const int64_t index = indices[row * p.from_row + column * p.from_column];
      if (index < lowest || index >= picks.length)
        fail("the index {} is out of range for size {}", index, picks.length);
      *list++ =
          table + row * p.to_row + column * p.to_column + (index < 0 ? index + picks.length : index) * picks.step_bytes;
    }
  }
}

}  // namespace

PlaneFold plane_fold(ScalarOp op, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T) -> PlaneFold {
    if constexpr (Ordered<T>) {
      if (op == ScalarOp::maximum) return fold_plane<T, Maximum>;
      if (op == ScalarOp::minimum) return fold_plane<T, Minimum>;
    }
    return op == ScalarOp::add ? fold_plane<T, Add> : fold_plane<T, Multiply>;
  });
}

ListedCopy listed_copy(int64_t element_bytes) {
  static constexpr std::array copies{copy_listed<1>, copy_listed<2>, copy_listed<4>, copy_listed<8>, copy_listed<16>};
  return copies.at(std::countr_zero(static_cast<uint64_t>(element_bytes)));
}

void IndexList::operator()(std::byte** list, std::byte* table, const std::byte* indices, const Plane& plane) const {
  if (dtype == i64) return list_addresses(*this, list, table, reinterpret_cast<const int64_t*>(indices), plane);
  list_addresses(*this, list, table, reinterpret_cast<const int32_t*>(indices), plane);
}

}  // namespace weft::detail::cpu
