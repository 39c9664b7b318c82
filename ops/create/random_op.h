#pragma once

#include <algorithm>

#include "weft/ops/rules.h"

namespace weft::detail {

/// What the random ops share. Each is a pure function of the state and the stream. Leading axes of the state hold
/// generators of their own, and lead the result too.
struct RandomDraw {
  Shape shape;
  int64_t stream = 0;

  void fields(Fields& f) {
    f.required("shape", shape);
    f("stream", stream);
  }
  TensorType infer(const TensorType& state) const {
    const Shape members = sub_shape(state.shape, 0, std::max<int64_t>(state.rank() - 1, 0));
    require_type("the state", &state, {i64, joined(members, {2})});
    return {i64, joined(members, shape)};
  }

  Values batch(const Batch& b) const { return b.applied(b.inputs); }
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
