#include "weft/core/plan/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <set>

#include "weft/core/error.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail {
namespace {

// Placing the largest blocks first packs best, but takes quadratic time.
constexpr size_t max_blocks_by_size = 4096;
constexpr int64_t max_arena_bytes = int64_t{1} << 60;

/// A best-fit allocator of offsets.
class FreeList {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [length, offset] = *fit;
      remove(offset);
      if (length > bytes) insert(offset + bytes, length - bytes);
      return offset;
    }
    int64_t offset = size_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == size_) {
      offset = by_offset_.rbegin()->first;
      remove(offset);
    }
    size_ = offset + bytes;
    require(size_ < max_arena_bytes, "out of memory: the plan needs more than {} bytes", max_arena_bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += remove(offset);
      }
    }
    insert(offset, bytes);
  }

 private:
  void insert(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  int64_t remove(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t size_ = 0;
};

ArenaLayout in_order_of_time(const std::vector<Lifetime>& blocks) {
  using Ending = std::pair<int64_t, size_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> alive;
  ArenaLayout layout;
  FreeList free;
  int64_t live_bytes = 0;
  for (size_t b = 0; b < blocks.size(); ++b) {
    for (; !alive.empty() && alive.top().first < blocks[b].first; alive.pop()) {
      free.give_back(layout.offsets[alive.top().second], blocks[alive.top().second].bytes);
      live_bytes -= blocks[alive.top().second].bytes;
    }
    layout.offsets.push_back(free.take(blocks[b].bytes));
    alive.emplace(blocks[b].last, b);
    live_bytes += blocks[b].bytes;
    layout.peak_live_bytes = std::max(layout.peak_live_bytes, live_bytes);
  }
  layout.bytes = free.size();
  return layout;
}

ArenaLayout in_order_of_size(const std::vector<Lifetime>& blocks) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t b) { return std::pair(-blocks[b].bytes, b); });
  ArenaLayout layout{std::vector<int64_t>(blocks.size())};
  std::vector<size_t> placed;  // By offset.
  for (const size_t b : order) {
    int64_t offset = 0;
    for (const size_t other : placed) {
      if (layout.offsets[other] >= offset + blocks[b].bytes) break;
      if (blocks[other].first <= blocks[b].last && blocks[b].first <= blocks[other].last) {
        offset = std::max(offset, layout.offsets[other] + blocks[other].bytes);
      }
    }
    layout.offsets[b] = offset;
    layout.bytes = std::max(layout.bytes, offset + blocks[b].bytes);
    placed.insert(std::ranges::upper_bound(placed, offset, {}, [&](size_t other) { return layout.offsets[other]; }), b);
  }
  return layout;
}

}  // namespace

ArenaLayout lay_out_arena(std::vector<Lifetime> blocks) {
  for (Lifetime& block : blocks) block.bytes = round_up(std::max<int64_t>(block.bytes, 1), storage_alignment);
  ArenaLayout layout = in_order_of_time(blocks);
  if (layout.bytes == layout.peak_live_bytes || blocks.size() > max_blocks_by_size) return layout;
  ArenaLayout tighter = in_order_of_size(blocks);
  tighter.peak_live_bytes = layout.peak_live_bytes;
  return tighter.bytes < layout.bytes ? tighter : layout;
}

}  // namespace weft::detail
