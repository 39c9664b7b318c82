#include "weft/ops/elementwise/binary.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "weft/ops/builtin.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/reduce/squared_norm.h"

namespace weft {
namespace detail {

Shape Aligned::aligned(const TensorType& operand, int64_t rank) const {
  if (axis == -1 || operand.rank() == rank) return operand.shape;
  require(axis >= 0 && axis <= rank, "axis {} is out of range for a result of {} axes", axis, rank);
  for (int64_t k = rank - axis; k < operand.rank(); ++k) {
    require(operand.shape[k].may_equal(1), "{} does not fit from axis {} of {} axes", operand, axis, rank);
  }
  Shape shape = operand.shape;
  shape.resize(rank - axis, 1);
  return shape;
}

Value Aligned::aligned(const Value& operand, int64_t rank) const {
  return reshaped(operand, aligned(operand.type(), rank));
}

Values Aligned::batch(const Batch& b) const {
  int64_t rank = 0;
  for (const TensorType* type : b.types) rank = std::max(rank, type != nullptr ? type->rank() : 0);
  Values operands = b.inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].defined()) continue;
    const Shape shape = aligned(*b.types[i], rank);
    const bool has_members = b.is_mapped(i) || b.op.signature().input(i).role == InputRole::shape;
    operands[i] =
        has_members ? reshaped(b.mapped(i), joined({b.size}, with_rank(shape, rank))) : reshaped(operands[i], shape);
  }
  return b.applied_with(Aligned(), operands);
}

TensorType Aligned::broadcast(const TensorType& x, const TensorType& y) const {
  require_same_dtype(x, &y);
  const int64_t rank = std::max(x.rank(), y.rank());
  return {x.dtype, broadcast_shapes(aligned(x, rank), aligned(y, rank), x, y)};
}

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// An op of two operands: a row of a table.
struct Binary : Aligned {
  /// An operand's gradient, in the shape of the result z.
  using Rule = Value (*)(V x, V y, V z, V dz);

  Kinds kinds;
  Rule dx, dy;
  Value (*cheaper)(V x, V y) = nullptr;
  bool takes_axis = false;
  /// An equal to differentiate in its place, or Value().
  Value (*smoothed)(V x, V y) = nullptr;
  bool is_product = false;

  void fields(Fields& f) {
    if (takes_axis) Aligned::fields(f);
  }
  TensorType infer(const TensorType& x, const TensorType& y) const {
    require_kind(x, kinds);
    return broadcast(x, y);
  }
  Gradients gradient(const Backward& b) const {
    // Declining leaves 16-bit floats to the rules in float32.
    if (is_half(b.dout().dtype()) || decompose(b.input(0), b.input(1)).defined()) return {};
    const Value x = aligned(b.input(0), b.dout().rank()), y = aligned(b.input(1), b.dout().rank());
    return b.each([&] { return reshaped(sum_to(dx(x, y, b.output(), b.dout()), x.shape()), b.input(0).shape()); },
                  [&] { return reshaped(sum_to(dy(x, y, b.output(), b.dout()), y.shape()), b.input(1).shape()); });
  }
  Value decompose(V x, V y) const { return smoothed != nullptr && axis == -1 ? smoothed(x, y) : Value(); }
  Value simplify(V x, V y) const { return cheaper != nullptr && axis == -1 ? cheaper(x, y) : Value(); }
};

struct Complex {
  static constexpr auto signature = "complex(real, imag) -> z";
  static constexpr OpTraits traits{.elementwise = true};

  TensorType infer(const TensorType& x, const TensorType& y) const {
    require(x.dtype == f32 || x.dtype == f64, "takes float32 or float64, not {}", x);
    return {x.dtype == f32 ? c64 : c128, Aligned().broadcast(x, y).shape};
  }
  Gradients gradient(const Backward& b) const {
    return b.each([&] { return sum_to(real(b.dout()), b.input(0).shape()); },
                  [&] { return sum_to(imag(b.dout()), b.input(1).shape()); });
  }
};

struct LogAddExp {
  static constexpr auto signature = "logaddexp(x, y) -> z";
  static constexpr OpTraits traits{.elementwise = true};

  TensorType infer(const TensorType& x, const TensorType& y) const {
    require_kind(x, floats);
    return Aligned().broadcast(x, y);
  }
  Gradients gradient(const Backward& b) const {
    V x = b.input(0), y = b.input(1);
    if (is_half(x.dtype())) return {};
    const Value dz = where(b.output() == -infinity, 0, b.dout()), lead = gap(x, y);
    return b.each([&] { return sum_to(dz * sigmoid(lead), x.shape()); },
                  [&] { return sum_to(dz * sigmoid(-lead), y.shape()); });
  }
  Value decompose(V x, V y) const { return maximum(x, y) + log1p(exp(-abs(gap(x, y)))); }
  /// x - y, which is 0 for equal infinities too.
  static Value gap(V x, V y) { return where(x == y && !isfinite(x), 0, x - y); }
};

Value passed_on(V /*x*/, V /*y*/, V /*z*/, V dz) { return dz; }

/// The gradient of an operand of `maximum` or `minimum`, which is picked unless it loses. A tie is shared.
Value share(V loses, V x, V y, V dz) { return where(loses, 0, where(x == y, 0.5 * dz, dz)); }
Value unless_less(V x, V y, V /*z*/, V dz) { return share(x < y, x, y, dz); }
Value unless_greater(V x, V y, V /*z*/, V dz) { return share(y < x, x, y, dz); }

/// Where a power tends to 0, so does its product with the infinite logarithm.
Value pow_exponent_gradient(V x, V y, V z, V dz) {
  return dz * conj(z * log(where(where(real(y) >= 0, x == 0, x == infinity), 1, x)));
}

/// c * x^y, a derivative of `pow`. It is 0 where c is, however large the power.
struct Monomial {
  static constexpr auto signature = "monomial(c, x, y) -> z";
  static constexpr OpTraits traits{.elementwise = true};

  TensorType infer(const TensorType& c, const TensorType& x, const TensorType& y) const {
    require_kind(x, inexacts);
    return Aligned().broadcast(c, Aligned().broadcast(x, y));
  }
  Gradients gradient(const Backward& b) const {
    V c = b.input(0), x = b.input(1), y = b.input(2), dz = b.dout();
    return b.each([&] { return sum_to(dz * conj(pow(x, where(x == 0 && c == 0, 0, y))), c.shape()); },
                  [&] {
                    return sum_to(dz * conj(apply_op(*this, {c * y, x, y - 1})), x.shape());
                  },
                  [&] { return sum_to(pow_exponent_gradient(x, where(c == 0, 0, y), b.output(), dz), y.shape()); });
  }
  Value decompose(V c, V x, V y) const { return c * pow(x, fill_of(c).value_or(0) != 0 ? y : where(c == 0, 0, y)); }
};

Value pow_base_gradient(V x, V y, V /*z*/, V dz) { return dz * conj(apply_op(Monomial{}, {y, x, y - 1})); }

/// x / (x^2 + y^2), in units that keep the squares in range. It is 0 at the origin and at infinity.
Value over_squared_radius(V x, V y) {
  const Value larger = stop_gradient(maximum(abs(x), abs(y))), unit = where(larger == 0, 1, larger);
  const Value u = where(larger == infinity, 0, x) / unit, v = where(larger == infinity, 0, y) / unit;
  return u / where(u == 0 && v == 0, 1, square(u) + square(v)) / unit;
}

/// The quotient that goes with the remainder z, which equals y only if that is infinite.
Value floored_quotient(V x, V y, V z) { return round(where(z == y, -1, (x - where(y == 0, 0, z)) / y)); }

/// `x`, if `unit` is all ones and multiplying by it changes neither NaN nor shape.
Value unless_scaled(V x, V unit) {
  return fill_of(unit) == 1 && !is_complex(x.dtype()) && may_broadcast_to(unit.shape(), x.shape()) ? x : Value();
}

Value cheaper_product(V x, V y) {
  if (Value plain = unless_scaled(x, y); plain.defined()) return plain;
  const Value constant = folded(x, y, [](double a, double b) { return a * b; });
  return constant.defined() ? constant : unless_scaled(y, x);
}

/// A small whole power as products.
Value cheaper_power(V x, V y) {
  constexpr double largest = 8;
  const double exponent = fill_of(y).value_or(infinity);
  const bool is_exact = exponent == 2 || (is_integer(x.dtype()) && exponent > 0);
  if (std::abs(exponent) > largest || exponent != std::trunc(exponent) || !may_broadcast_to(y.shape(), x.shape()) ||
      (!is_exact && x.dtype() != f32 && x.dtype() != f64)) {
    return {};
  }
  if (exponent == 0) return ones_like(x);
  Value base = exponent < 0 ? 1 / x : x, result;
  for (auto bits = static_cast<int>(std::abs(exponent));; base = base * base) {
    if (bits % 2 == 1) result = result.defined() ? result * base : base;
    bits /= 2;
    if (bits == 0) return result;
  }
}

Value smoothed_power(V x, V y) { return is_norm(x) && y.rank() == 0 && fill_of(y) == 2 ? x * x : Value(); }

void add_binary(OpRegistry& ops, const std::string& name, const Binary& row) {
  ops.add(Op(parse_signature(name + "(x, y) -> z", {.elementwise = true}), row));
}

Value apply_binary(std::string_view name, const Operand& x, const Operand& y, int64_t axis = -1) {
  const Op& op = builtin_ops()[name];
  if (axis == -1) return apply_to_operands(op, {x, y});
  return apply_to_operands(op.edited([&](const Field& field) { *std::get<int64_t*>(field.target) = axis; }), {x, y});
}

}  // namespace

Value floor_divide(const Operand& x, const Operand& y) { return apply_binary("floor_divide", x, y); }

Value bitwise_and(const Operand& x, const Operand& y) { return apply_binary("bitwise_and", x, y); }

bool is_product(V x) {
  const auto* binary = producer(x).op.get_if<Binary>();
  return binary != nullptr && binary->is_product && binary->axis == -1;
}

void register_binary_ops(OpRegistry& ops) {
  add_binary(ops, "add", {{}, all_kinds, passed_on, passed_on, nullptr, true});
  add_binary(ops, "multiply",
             {{},
              all_kinds,
              [](V, V y, V, V dz) { return dz * conj(y); },
              [](V x, V, V, V dz) { return dz * conj(x); },
              cheaper_product,
              true,
              smoothed_product,
              true});
  add_binary(ops, "divide",
             {{},
              inexacts,
              [](V, V y, V, V dz) { return dz / conj(y); },
              [](V, V y, V z, V dz) { return -dz * conj(z / y); },
              unless_scaled,
              true});
  add_binary(ops, "pow", {{}, numbers, pow_base_gradient, pow_exponent_gradient, cheaper_power, false, smoothed_power});
  add_binary(ops, "maximum", {{}, ordered, unless_less, unless_greater});
  add_binary(ops, "minimum", {{}, ordered, unless_greater, unless_less});
  add_binary(ops, "atan2",
             {{},
              floats,
              [](V x, V y, V, V dz) { return dz * over_squared_radius(y, x); },
              [](V x, V y, V, V dz) { return -dz * over_squared_radius(x, y); }});
  add_binary(ops, "remainder",
             {{}, reals, passed_on, [](V x, V y, V z, V dz) { return -dz * floored_quotient(x, y, z); }});
  for (const char* name : {"bitwise_and", "floor_divide"}) add_binary(ops, name, {{}, integers, nullptr, nullptr});
  ops.add<Complex, LogAddExp, Monomial>();
}

}  // namespace detail

using detail::apply_binary;

Value add(const Operand& x, const Operand& y, int64_t axis) { return apply_binary("add", x, y, axis); }
Value multiply(const Operand& x, const Operand& y, int64_t axis) { return apply_binary("multiply", x, y, axis); }
Value divide(const Operand& x, const Operand& y, int64_t axis) { return apply_binary("divide", x, y, axis); }
Value pow(const Operand& x, const Operand& y) { return apply_binary("pow", x, y); }
Value maximum(const Operand& x, const Operand& y) { return apply_binary("maximum", x, y); }
Value minimum(const Operand& x, const Operand& y) { return apply_binary("minimum", x, y); }
Value logaddexp(const Operand& x, const Operand& y) { return apply_binary("logaddexp", x, y); }
Value atan2(const Operand& y, const Operand& x) { return apply_binary("atan2", y, x); }
Value remainder(const Operand& x, const Operand& y) { return apply_binary("remainder", x, y); }
Value complex(const Operand& real, const Operand& imag) { return apply_binary("complex", real, imag); }

}  // namespace weft
