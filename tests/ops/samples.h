// The table of samples that drives the generic tests. Every registered op needs a row.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <weft/weft.h>

namespace weft::testing {

/// How to draw one input.
struct SampleInput {
  Sizes sizes;
  double low = -2, high = 2;
  std::optional<DType> dtype{};  ///< By default, each dtype that the op accepts.
  bool real = false;             ///< It stays real when the others are complex.
  bool present = true;
  double diagonal = 0;  ///< It is added to the diagonal of each matrix.
};

struct Sample {
  std::string ops;  ///< One name, or several that share the row.
  std::vector<SampleInput> inputs;
  std::string attributes = "{}";  ///< As JSON, with single quotes.
  size_t differentiable_outputs = -1;
};

const std::vector<Sample>& samples();

}  // namespace weft::testing
