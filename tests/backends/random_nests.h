#pragma once

#include <weft/weft.h>

namespace weft::testing {

/// A seeded graph of the ops that fuse, on sizes around those of vectors. Its inner values are small whole numbers,
/// infinities or NaN, so the order of a sum cannot change them.
struct RandomNests {
  Values inputs, outputs;
  std::vector<Tensor> batch;

  explicit RandomNests(uint64_t seed);

  std::vector<Tensor> run(const CompileOptions& options) const { return compile(inputs, outputs, options)(batch); }
  /// Checks that the results are those, NaN for NaN.
  void check(const CompileOptions& options, const std::vector<Tensor>& expected) const;
};

}  // namespace weft::testing
