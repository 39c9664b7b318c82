#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

/// What the random ops share. Each is a pure function of the state and the stream.
struct RandomDraw {
  Shape shape;
  int64_t stream = 0;

  void fields(Fields& f) {
    f.required("shape", shape);
    f("stream", stream);
  }
  TensorType infer(const TensorType& state) const {
    require_type("the state", &state, {i64, {2}});
    return {i64, shape};
  }
};

/// The top 63 bits of each word.
struct RandomBits : RandomDraw {
  static constexpr auto signature = "random_bits(state: index) -> y";
};

struct RandomPermutation : RandomDraw {
  static constexpr auto signature = "random_permutation(state: index) -> y";
};

struct RandomUniform : RandomDraw {
  static constexpr auto signature = "random_uniform(state: index) -> y";
  DType dtype = f32;

  void fields(Fields& f) {
    RandomDraw::fields(f);
    f("dtype", dtype);
  }
  TensorType infer(const TensorType& state) const {
    require(dtype == f32 || dtype == f64, "draws floats, not {}", dtype);
    return {dtype, RandomDraw::infer(state).shape};
  }
};

}  // namespace weft::detail
