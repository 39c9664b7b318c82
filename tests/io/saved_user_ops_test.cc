// A loaded graph has the derivatives that users' ops gave the original.
#include "reread.h"

using namespace weft;
using namespace weft::testing;

namespace {

struct LikeInput {
  TensorType infer(const TensorType& x) const { return x; }
};

/// Its rule is not the derivative of its decomposition.
struct Quantize : LikeInput {
  static constexpr auto signature = "quantize(x, step: constant, offset?) -> y";

  Value decompose(const Value& x, const Value& step, const Value& offset) const {
    return round(x / step) * step + (offset.defined() ? offset : zeros_like(x));
  }
  Gradients gradient(const Backward& b) const {
    require(!b.wants(2), "the offset has no gradient");
    return {b.dout() * sin(b.output() + b.input())};
  }
};

struct Gate : LikeInput {
  static constexpr auto signature = "gate(x, level: constant) -> y";

  Value decompose(const Value& x, const Value& level) const { return square(x) * level; }
};

/// Its rule applies it again.
struct Grow : LikeInput {
  static constexpr auto signature = "grow(x) -> y";

  Value decompose(const Value& x) const { return exp(x); }
  Gradients gradient(const Backward& b) const { return {2 * b.dout() * apply_op(Grow{}, {b.input()})}; }
};

struct ClipGradient : LikeInput {
  static constexpr auto signature = "clip_gradient(x) -> y";

  Value decompose(const Value& x) const { return x; }
  Gradients gradient(const Backward& b) const {
    require(!b.for_forward_mode(), "clipping is not linear");
    return {clip(b.dout(), -0.5, 0.5)};
  }
};

struct Halves {
  static constexpr auto signature = "halves(x) -> (whole, rest, sign)";

  std::vector<TensorType> infer(const TensorType& x) const { return {x, x, {boolean, x.shape}}; }
  Values decompose(const Value& x) const { return {floor(x), x - floor(x), x < 0}; }
  Gradients gradient(const Backward& b) const {
    return {(b.dout(0).defined() ? 3 * b.dout(0) : zeros_like(b.input())) +
            (b.dout(1).defined() ? b.dout(1) : 0 * b.input())};
  }
};

struct KernelOnly : LikeInput {
  static constexpr auto signature = "kernel_only(x) -> y";
};

struct Fast : LikeInput {
  static constexpr auto signature = "fast(x) -> y";

  Value decompose(const Value& x) const { return x; }
  Gradients gradient(const Backward& b) const { return {apply_op(KernelOnly{}, {b.dout()})}; }
};

struct Endless : LikeInput {
  static constexpr auto signature = "endless(x) -> y";

  Value decompose(const Value& x) const { return apply_op(Endless{}, {x}); }
};

struct MeanSquare {
  static constexpr auto signature = "mean_square(x) -> y";

  TensorType infer(const TensorType& x) const { return {x.dtype, {}}; }
  Value decompose(const Value& x) const { return mean(square(x)); }
};

GraphModule module_of(const std::function<Value(const Value&)>& function, DType dtype = f64) {
  const Value x = Graph().input("x", dtype, {"n"});
  return {{x}, {{"y", function(x)}}};
}

std::vector<Tensor> derivatives(const GraphModule& module, int order, bool with_jvp) {
  const Value x = module["x"];
  Values all{module["y"]};
  for (int k = 0; k < order; ++k) all.push_back(grad(all.back(), x));
  if (with_jvp) all.push_back(jvp(module["y"], x, cos(x)));
  return compile({x}, all)(Tensor::from<double>({-1.3, 0.4, 2.2}));
}

void check_kept(const std::function<Value(const Value&)>& function, int order = 3, bool with_jvp = true) {
  const GraphModule original = module_of(function);
  const std::vector<Tensor> expected = derivatives(original, order, with_jvp);
  const std::vector<Tensor> got = derivatives(reread(reread(original)), order, with_jvp);
  for (size_t k = 0; k < got.size(); ++k) check_close(got[k], expected[k], 1e-12);
}

Value quantize(const Value& x) { return apply_op(Quantize{}, {x, 0.25 + square(x) / 8}); }

}  // namespace

TEST_CASE("a saved graph keeps a user's gradient rule") {
  check_kept(quantize);
  check_kept([](const Value& x) { return square(apply_all(Halves{}, {x})[0]) + sin(apply_all(Halves{}, {2 * x})[1]); });
  check_kept([](const Value& x) { return square(apply_op(ClipGradient{}, {x})); }, 2, false);
  check_kept(
      [](const Value& x) {
        const auto step = [](const Values& state, const Values&) {
          return ScanResult{{quantize(state[0]) + state[0]}};
        };
        return scan(x, {}, step, {.length = 2}).state[0];
      },
      2);
}

TEST_CASE("a saved graph keeps the constant inputs of a user's op") {
  check_kept([](const Value& x) { return apply_op(Gate{}, {x, sin(x)}); });
  const Parameter level(Tensor::full(f64, {}, 2));
  const auto gated = [&](const Value& x) { return apply_op(Gate{}, {x, x.graph().read(level)}); };
  CHECK(reread(module_of(gated)).parameters().empty());
}

TEST_CASE("a rule that applies its own op is kept to the sixth order, and refuses the seventh") {
  const auto grow = [](const Value& x) { return apply_op(Grow{}, {x}); };
  check_kept(grow, 6);
  check_mentions(error_of([&] { derivatives(reread(module_of(grow)), 7, false); }), {"grow", "no rule"});
}

TEST_CASE("a loaded graph refuses the derivatives that a user's rule refuses") {
  const GraphModule clipped = reread(module_of([](const Value& x) { return apply_op(ClipGradient{}, {x}); }));
  check_mentions(error_of([&] { derivatives(clipped, 0, true); }), {"clip_gradient", "linear"});
  const GraphModule shifted = reread(module_of([](const Value& x) { return apply_op(Quantize{}, {x, x, x}); }));
  check_mentions(error_of([&] { derivatives(shifted, 1, false); }), {"quantize", "no rule"});
}

TEST_CASE("a rule or a decomposition that cannot be stored is refused") {
  const auto error_with = [](const Op& op) {
    return error_of([&] { reread(module_of([&](const Value& x) { return apply_op(op, {x}); })); });
  };
  check_mentions(error_with(Fast{}), {"fast", "gradient rule", "kernel_only"});
  check_mentions(error_with(Endless{}), {"endless", "never ends"});
}

TEST_CASE("a saved user's op still works on float16 in float32") {
  const GraphModule loaded = reread(module_of([](const Value& x) { return apply_op(MeanSquare{}, {x}); }, f16));
  CHECK(program_of(loaded)(Tensor::from<float>({256, 0, 0, 0}).to(f16))[0].item<float>() == 16384);
}
