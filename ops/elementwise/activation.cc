#include "weft/ops/elementwise/activation.h"

#include <cmath>

#include "weft/ops/elementwise/gelu_constants.h"
#include "weft/ops/elementwise/unary_op.h"

namespace weft {
namespace detail {
namespace {

struct OfFloats {
  static constexpr OpTraits traits{.elementwise = true};

  TensorType infer(const TensorType& x) const {
    require_kind(x, floats);
    return x;
  }
};

/// The derivative of an S-shaped y of x. It follows from y, until y is so near its limit that the digits are lost.
struct Slope {
  static constexpr OpTraits traits{.elementwise = true};

  TensorType infer(const TensorType& x, const TensorType& y) const {
    require_kind(x, inexacts);
    require_type("y", &y, x);
    return x;
  }
  /// `central`, and in the tails `factor` times the slope of sigmoid at u.
  static Value with_tails(V central, V u, int factor) {
    const Value small = exp(where(real(u) < 0, u, -u));
    return where(real(central) > factor / 64.0, central, factor * small / square(1 + small));
  }
};

struct TanhSlope : Slope {
  static constexpr auto signature = "tanh_slope(x, y: constant) -> slope";
  Gradients gradient(const Backward& b) const { return {b.dout() * conj(-2 * b.input(1) * b.output())}; }
  Value decompose(V x, V y) const { return with_tails(1 - square(y), 2 * x, 4); }
};

struct SigmoidSlope : Slope {
  static constexpr auto signature = "sigmoid_slope(x, y: constant) -> slope";
  Gradients gradient(const Backward& b) const { return {b.dout() * conj(tanh(-0.5 * b.input()) * b.output())}; }
  Value decompose(V x, V y) const { return with_tails(y * (1 - y), x, 1); }
};

Value sigmoid_slope(V x, V y) { return apply_op(SigmoidSlope{}, {x, y}); }

Value silu_gradient(V x, V /*y*/, V dy) {
  constexpr double reach = 800;  // The slope is 0 from here on, and must not meet an infinite x.
  const Value gate = sigmoid(x);
  return dy * (gate + clip(x, -reach, reach) * sigmoid_slope(x, gate));
}

struct LeakyRelu : OfFloats {
  static constexpr auto signature = "leaky_relu(x) -> y";
  double negative_slope = 0.01;

  void fields(Fields& f) { f("negative_slope", negative_slope); }
  Value decompose(V x) const { return where(x > 0, x, negative_slope * x); }
};

struct Elu : OfFloats {
  static constexpr auto signature = "elu(x) -> y";
  double alpha = 1;

  void fields(Fields& f) { f("alpha", alpha); }
  // The inner `where` keeps a large x from overflowing in the branch that is not taken.
  Value decompose(V x) const { return where(x > 0, x, alpha * expm1(where(x > 0, 0, x))); }
};

struct NormalGate : OfFloats, GeluOptions {
  void fields(Fields& f) { f("approximate", approximate); }
  static Value logit(V x) { return x * (gelu_linear + gelu_cubic * square(x)); }
  Value gate(V x) const { return approximate ? sigmoid(logit(x)) : 0.5 + 0.5 * erf(x * std::sqrt(0.5)); }
};

struct GeluGrad : NormalGate {
  static constexpr auto signature = "gelu_grad(x, dout) -> dx";

  TensorType infer(const TensorType& x, const TensorType& dout) const {
    require_type("dout", &dout, x);
    return OfFloats::infer(x);
  }
  Value decompose(V unbounded, V dout) const {
    const Value x = clip(unbounded, -normal_reach, normal_reach), open = gate(x);
    const Value slope = approximate ? sigmoid_slope(logit(x), open) * (gelu_linear + 3 * gelu_cubic * square(x))
                                    : exp(-0.5 * square(x)) * normal_peak;
    return dout * (open + x * slope);
  }
};

struct Gelu : NormalGate {
  static constexpr auto signature = "gelu(x) -> y";

  Gradients gradient(const Backward& b) const { return {apply_op(GeluGrad{*this}, {b.input(0), b.dout()})}; }
  Value decompose(V x) const { return x * gate(x); }
};

struct Clip {
  static constexpr auto signature = "clip(x) -> y";
  static constexpr OpTraits traits{.elementwise = true};
  Scalar min = -std::numeric_limits<double>::infinity();
  Scalar max = std::numeric_limits<double>::infinity();

  void fields(Fields& f) {
    f("min", min);
    f("max", max);
  }
  TensorType infer(const TensorType& x) const {
    require_kind(x, reals);
    require(!has_min() || holds(x.dtype, min), "{} cannot hold the bound {}", x, min);
    require(!has_max() || holds(x.dtype, max), "{} cannot hold the bound {}", x, max);
    return x;
  }
  Value decompose(V x) const {
    if (std::isnan(min.as<double>()) || std::isnan(max.as<double>())) return full_like(x, std::nan(""));
    const Value raised = has_min() ? where(x < min, min, x) : x;
    return has_max() ? where(raised > max, max, raised) : raised;
  }

  bool has_min() const { return min.as<double>() != -std::numeric_limits<double>::infinity(); }
  bool has_max() const { return max.as<double>() != std::numeric_limits<double>::infinity(); }
};

}  // namespace

Value tanh_slope(V x, V y) { return apply_op(TanhSlope{}, {x, y}); }

void register_activation_ops(OpRegistry& ops) {
  add_unary(ops, "relu", {reals, [](V, V y, V dy) { return where(y <= 0, 0, dy); }});
  add_unary(ops, "sigmoid", {inexacts, [](V x, V y, V dy) { return dy * conj(sigmoid_slope(x, y)); }});
  add_unary(ops, "softplus",
            {floats, [](V x, V, V dy) { return dy * sigmoid(x); }, [](V x) { return relu(x) + log1p(exp(-abs(x))); }});
  add_unary(ops, "log_sigmoid",
            {floats, [](V x, V, V dy) { return dy * sigmoid(-x); }, [](V x) { return -softplus(-x); }});
  add_unary(ops, "silu", {floats, silu_gradient, [](V x) { return x * sigmoid(x); }});
  ops.add<TanhSlope, SigmoidSlope, LeakyRelu, Elu, Gelu, GeluGrad, Clip>();
}

}  // namespace detail

using detail::apply_unary;

Value detail::clip_between(const Located& x, const Operand& min, const Operand& max) {
  const CallerScope caller(x);
  const Value raised = where(x >= min || isnan(x), x, min);
  return where(raised <= max || isnan(raised), raised, max);
}

Value relu(const Located& x) { return apply_unary("relu", x); }
Value sigmoid(const Located& x) { return apply_unary("sigmoid", x); }
Value log_sigmoid(const Located& x) { return apply_unary("log_sigmoid", x); }
Value softplus(const Located& x) { return apply_unary("softplus", x); }
Value silu(const Located& x) { return apply_unary("silu", x); }

Value leaky_relu(const Located& x, double negative_slope) {
  return apply_op(detail::LeakyRelu{{}, negative_slope}, {x}, x.where);
}

Value elu(const Located& x, double alpha) { return apply_op(detail::Elu{{}, alpha}, {x}, x.where); }

Value gelu(const Located& x, GeluOptions options) { return apply_op(detail::Gelu{{{}, options}}, {x}, x.where); }

Value clip(const Located& x, const Scalar& min, const Scalar& max) {
  return apply_op(detail::Clip{min, max}, {x}, x.where);
}

}  // namespace weft
