#include "weft/core/tensor/strides.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace weft::detail {

Strides dense_strides(const Sizes& sizes, const Axes& order) {
  Strides strides(sizes.size());
  int64_t stride = 1;
  for (int64_t k = std::ssize(order) - 1; k >= 0; --k) {
    strides[order[k]] = stride;
    stride *= std::max<int64_t>(sizes[order[k]], 1);
  }
  return strides;
}

Strides row_major_strides(const Sizes& sizes) {
  Axes order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  return dense_strides(sizes, order);
}

Strides channels_last_strides(const Sizes& sizes) {
  return sizes.size() == 4 ? dense_strides(sizes, {0, 2, 3, 1}) : row_major_strides(sizes);
}

Axes memory_order(const Strides& strides) {
  Axes order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::pair(-std::abs(strides[axis]), axis); });
  return order;
}

bool same_places(const Sizes& sizes, const Strides& a, const Strides& b) {
  if (product(sizes) == 0) return true;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != 1 && a[axis] != b[axis]) return false;
  }
  return true;
}

Strides broadcast_strides(const Sizes& sizes, const Strides& strides, int64_t rank, int64_t first_axis) {
  Strides spread(rank, 0);
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] != 1) spread[first_axis + axis] = strides[axis];
  }
  return spread;
}

Strides broadcast_strides(const Sizes& sizes, const Strides& strides, int64_t rank) {
  return broadcast_strides(sizes, strides, rank, rank - std::ssize(sizes));
}

std::optional<Strides> reshaped_strides(const Sizes& sizes, const Strides& strides, const Sizes& new_sizes) {
  if (product(sizes) <= 1) return row_major_strides(new_sizes);
  // Each run of old axes that step evenly through memory must be cut into whole new axes.
  const LoopNest runs = collapsed({sizes, {row_major_strides(sizes), strides}});
  Strides result(new_sizes.size());
  int64_t run = std::ssize(runs.sizes) - 1, used = 1;
  for (int64_t axis = std::ssize(new_sizes) - 1; axis >= 0; --axis) {
    if (used == runs.sizes[run] && run > 0) {
      --run;
      used = 1;
    }
    result[axis] = runs.strides[1][run] * used;
    used *= new_sizes[axis];
    if (runs.sizes[run] % used != 0) return std::nullopt;
  }
  return result;
}

LoopNest collapsed(const LoopNest& nest) {
  const size_t arrays = nest.strides.size();
  LoopNest result{{}, std::vector<Strides>(arrays)};
  for (const int64_t axis : memory_order(nest.strides[0])) {
    const int64_t size = nest.sizes[axis];
    if (size == 1) continue;
    bool merges = !result.sizes.empty();
    for (size_t k = 0; merges && k < arrays; ++k) merges = result.strides[k].back() == size * nest.strides[k][axis];
    if (merges) {
      result.sizes.back() *= size;
    } else {
      result.sizes.push_back(size);
    }
    for (size_t k = 0; k < arrays; ++k) {
      result.strides[k].resize(result.sizes.size());
      result.strides[k].back() = nest.strides[k][axis];
    }
  }
  return result.sizes.empty() ? LoopNest{{1}, std::vector<Strides>(arrays, {1})} : result;
}

std::vector<int64_t> all_offsets(const Sizes& sizes, const Strides& strides) {
  std::vector<int64_t> offsets{0};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * sizes[axis]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < sizes[axis]; ++i) finer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace weft::detail
