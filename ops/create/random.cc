#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "weft/ops/builtin.h"
#include "weft/ops/create/random_bits.h"
#include "weft/ops/create/random_op.h"

namespace weft {
namespace detail {
namespace {

struct RandomIntegers : RandomDraw {
  static constexpr auto signature = "random_integers(state: index) -> y";
  Dim low, high;

  void fields(Fields& f) {
    RandomDraw::fields(f);
    f("low", low);
    f.required("high", high);
  }
  TensorType infer(const TensorType& state) const {
    require(high.may_reach(low + 1), "the interval [{}, {}) is empty", low, high);
    return RandomDraw::infer(state);
  }
  Value decompose(const Value& state) const {
    constexpr int64_t most = std::numeric_limits<int64_t>::max();
    const Dim range = high - low;
    // Draws past the last whole multiple of the range would favour its start. They are drawn again, until hardly any
    // can be left. At most half of all draws are of that kind.
    const int64_t excess = range.is_constant() ? (most % range.value() + 1) % range.value() : 0;
    const double chance = static_cast<double>(excess) * 0x1p-63;
    Value bits = apply_op(RandomBits{*this}, {state}), other_state = state;
    for (int draws = 1; std::pow(chance, draws) > 0x1p-32; ++draws) {
      other_state = apply_op(RandomBits{{{2}, -2}}, {other_state});
      bits = where(bits > most - excess, apply_op(RandomBits{*this}, {other_state}), bits);
    }
    return remainder(bits, range) + low;
  }
};

/// The generator's state in this graph. Any Program that reads it also advances it.
Value state_in(const Graph& graph, const Rng& rng) {
  Value state = graph.read(rng.state());
  std::vector<Effect>& effects = Access::data(graph).effects;
  if (std::ranges::count(effects, rng.state(), &Effect::target) == 0) {
    effects.push_back({Access::id(state), rng.state(), Access::id(state + Tensor::from<int64_t>({0, 1}))});
  }
  return state;
}

DType drawn_as(DType dtype) { return is_half(dtype) ? f32 : dtype; }

}  // namespace

Value derived_state(const Value& state) { return apply_op(RandomBits{{{2}, -1}}, {state}); }

void register_random_ops(OpRegistry& ops) { ops.add<RandomBits, RandomIntegers, RandomPermutation, RandomUniform>(); }

}  // namespace detail

using detail::drawn_as;
using detail::state_in;

Value random_uniform(const Graph& graph, const Rng& rng, const Shape& shape, DType dtype, Location where) {
  const CallerScope caller(graph, where);
  Value drawn = apply_op(detail::RandomUniform{{shape, rng.new_stream()}, drawn_as(dtype)}, {state_in(graph, rng)});
  if (!is_half(dtype)) return drawn;
  const int steps = dtype == f16 ? 2048 : 256;  // Rounding to the nearest could give 1.
  return cast(floor(drawn * steps) / steps, dtype);
}

Value random_normal(const Graph& graph, const Rng& rng, const Shape& shape, DType dtype, Location where) {
  const CallerScope caller(graph, where);
  const Value radius = sqrt(-2 * log(1 - random_uniform(graph, rng, shape, drawn_as(dtype))));
  const Value angle = 2 * std::numbers::pi * random_uniform(graph, rng, shape, drawn_as(dtype));
  return cast(radius * cos(angle), dtype);
}

Value random_integers(const Graph& graph, const Rng& rng, const Shape& shape, const Dim& low, const Dim& high,
                      Location where) {
  const CallerScope caller(graph, where);
  return apply_op(detail::RandomIntegers{{shape, rng.new_stream()}, low, high}, {state_in(graph, rng)});
}

Value random_permutation(const Graph& graph, const Rng& rng, const Dim& count, Location where) {
  const CallerScope caller(graph, where);
  return apply_op(detail::RandomPermutation{{{count}, rng.new_stream()}}, {state_in(graph, rng)});
}

Value random_categorical(const Located& logits, const Rng& rng, SamplingOptions options) {
  const auto [temperature, top_k, top_p] = options;
  require(temperature >= 0 && top_k >= 0 && top_p > 0 && top_p <= 1,
          "random_categorical: the temperature {} and top_k {} may not be negative, and top_p {} must be in (0, 1]{}",
          temperature, top_k, top_p, detail::at_line(logits.where));
  const CallerScope caller(logits);
  if (temperature == 0) return argmax(logits, -1);
  if (temperature != 1)
    return random_categorical(cast(logits, drawn_as(logits.dtype())) / temperature, rng, {1, top_k, top_p});
  if (top_k > 0 || top_p < 1) {
    auto [best, places] =
        topk(cast(logits, drawn_as(logits.dtype())), top_k > 0 ? min(top_k, logits.dim(-1)) : logits.dim(-1));
    const Value shares = softmax(best);
    if (top_p < 1) best = where(cumsum(shares, -1) - shares < top_p, best, -std::numeric_limits<double>::infinity());
    return detail::pick_from_rows(places, random_categorical(best, rng));
  }
  // The largest logit after Gumbel noise. The draw is kept off 0, where the noise is infinite.
  const Value drawn = maximum(random_uniform(logits.graph(), rng, logits.shape(), f32), 0x1p-25);
  const DType dtype = drawn_as(logits.dtype());
  return argmax(cast(logits, dtype) - log(-log(cast(drawn, dtype))), -1);
}

Value dropout(const Located& x, double probability, const Rng& rng) {
  const bool is_probability = probability >= 0 && probability <= 1;
  if (!is_probability || !is_inexact(x.dtype())) {
    fail("dropout: takes floats and a probability in [0, 1], not {} and {}{}", x.type(), probability,
         detail::at_line(x.where));
  }
  if (probability == 0) return x;
  const CallerScope caller(x);
  const Value kept = random_uniform(x.graph(), rng, x.shape(), f32) >= probability;
  return where(kept, x * (probability < 1 ? 1 / (1 - probability) : 0), 0);
}

}  // namespace weft
