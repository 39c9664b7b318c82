#include "weft/ops/elementwise/activation.h"

#include <cmath>

#include "weft/ops/elementwise/gelu_constants.h"
#include "weft/ops/elementwise/unary_op.h"

namespace weft {
namespace detail {
namespace {

using V = const Value&;

struct OfFloats {
  static constexpr OpTraits traits{.elementwise = true};

  TensorType infer(const TensorType& x) const {
    require_kind(x, floats);
    return x;
  }
};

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
  Value gate(V x) const {
    return approximate ? sigmoid(x * (gelu_linear + gelu_cubic * square(x))) : 0.5 + 0.5 * erf(x * std::sqrt(0.5));
  }
};

struct GeluGrad : NormalGate {
  static constexpr auto signature = "gelu_grad(x, dout) -> dx";

  TensorType infer(const TensorType& x, const TensorType& dout) const {
    require_type("dout", &dout, x);
    return OfFloats::infer(x);
  }
  Value decompose(V x, V dout) const {
    const Value open = gate(x);
    const Value slope = approximate ? open * (1 - open) * (gelu_linear + 3 * gelu_cubic * square(x))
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
    const Value capped = has_max() ? where(x > max, max, x) : x;
    return has_min() ? where(x < min, min, capped) : capped;
  }

  bool has_min() const { return min.as<double>() != -std::numeric_limits<double>::infinity(); }
  bool has_max() const { return max.as<double>() != std::numeric_limits<double>::infinity(); }
};

}  // namespace

void register_activation_ops(OpRegistry& ops) {
  add_unary(ops, "relu", {reals, [](V, V y, V dy) { return where(y <= 0, 0, dy); }});
  add_unary(ops, "sigmoid", {inexacts, [](V, V y, V dy) { return dy * conj(y * (1 - y)); }});
  add_unary(ops, "softplus",
            {floats, [](V x, V, V dy) { return dy * sigmoid(x); }, [](V x) { return relu(x) + log1p(exp(-abs(x))); }});
  add_unary(ops, "log_sigmoid",
            {floats, [](V x, V, V dy) { return dy * sigmoid(-x); }, [](V x) { return -softplus(-x); }});
  add_unary(ops, "silu",
            {floats,
             [](V x, V y, V dy) {
               const Value gate = sigmoid(x);
               return dy * (gate + y * (1 - gate));
             },
             [](V x) { return x * sigmoid(x); }});
  ops.add<LeakyRelu, Elu, Gelu, GeluGrad, Clip>();
}

}  // namespace detail

using detail::apply_unary;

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
