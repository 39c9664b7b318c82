#include "weft/core/plan/arena.h"

#include <random>

#include "testing.h"

using namespace weft;
using detail::Lifetime;

TEST_CASE("no two live blocks overlap in the arena") {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const auto below = [&](uint64_t limit) { return static_cast<int64_t>(random() % limit); };
    std::vector<Lifetime> blocks;
    for (int64_t time = 0; blocks.size() < 80; time += below(2)) {
      blocks.push_back({1 + below(uint64_t{1} << below(20)), time, time + below(1 + seed)});
    }
    const detail::ArenaLayout layout = detail::lay_out_arena(blocks);
    int64_t faults = 0;
    for (size_t a = 0; a < blocks.size(); ++a) {
      const int64_t start = layout.offsets[a], end = start + blocks[a].bytes;
      if (start % 64 != 0 || end > layout.bytes) ++faults;
      for (size_t b = 0; b < a; ++b) {
        if (blocks[a].first <= blocks[b].last && start < layout.offsets[b] + blocks[b].bytes && layout.offsets[b] < end)
          ++faults;
      }
    }
    CHECK(faults == 0);
    CHECK(layout.bytes >= layout.peak_live_bytes);
  }
}

TEST_CASE("a long chain needs memory for two values") {
  const Value x = Graph().input("x", f32, {32, 32});
  Value h = x;
  for (int step = 0; step < 100; ++step) h = matmul(h, h);
  CHECK(compile({x}, {h}).plan({Tensor(f32, {32, 32})}).arena_bytes == int64_t{2} * 32 * 32 * 4);
}
