// What the timings of loops and transforms share.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

#include <weft/weft.h>

namespace weft::bench {

inline double seconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double best_seconds(Program& program, const std::vector<Tensor>& inputs, int runs) {
  std::vector<Tensor> outputs = program(inputs);
  double best = INFINITY;
  for (int run = 0; run < runs; ++run) best = std::min(best, seconds_of([&] { program.run(inputs, outputs); }));
  return best;
}

/// Starting numbers that any language can repeat.
inline Tensor waves(const Sizes& sizes, double scale, DType dtype = f32) {
  Tensor tensor(dtype, sizes);
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, scale * std::sin(static_cast<double>(i * i + 1)));
  return tensor;
}

void time_transforms();
void time_lengths();

}  // namespace weft::bench
