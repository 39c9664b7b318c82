#include "weft/backends/machine/arithmetic.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace weft::detail::machine {
namespace {

/// Of the ops that are one operation on floats.
std::optional<Opcode> plain_opcode(ScalarOp op) {
  // clang-format off
  switch (op) {
    case ScalarOp::add: return Opcode::add;
    case ScalarOp::subtract: return Opcode::subtract;
    case ScalarOp::multiply: return Opcode::multiply;
    case ScalarOp::divide: return Opcode::divide;
    case ScalarOp::sqrt: return Opcode::sqrt;
    case ScalarOp::floor: return Opcode::floor;
    case ScalarOp::ceil: return Opcode::ceil;
    case ScalarOp::round: return Opcode::round;
    case ScalarOp::equal: return Opcode::equal;
    case ScalarOp::not_equal: return Opcode::not_equal;
    case ScalarOp::less: return Opcode::less;
    case ScalarOp::less_equal: return Opcode::less_equal;
    case ScalarOp::where: return Opcode::select;
    default: return std::nullopt;
  }
  // clang-format on
}

}  // namespace

bool is_arithmetic(ScalarOp op, DType operand, DType result, DType real) {
  using enum ScalarOp;
  const auto is_among = [&](std::initializer_list<ScalarOp> ops) { return std::ranges::count(ops, op) > 0; };
  if (result != real && result != boolean) return false;
  if (operand == boolean) return is_among({cast, where, add, multiply, equal, not_equal});
  return operand == real && (plain_opcode(op) || is_among({cast, neg, abs, relu, maximum, minimum, sign}));
}

int32_t Arithmetic::bits(int64_t pattern, DType real) {
  const auto [found, is_new] = known_constants_.try_emplace({pattern, real});
  if (!is_new) return found->second;
  found->second = load_constant(constant_bytes(), real);
  constants_.push_back(pattern);
  return found->second;
}

int32_t Arithmetic::number(double x, DType real) {
  return bits(real == f64 ? std::bit_cast<int64_t>(x) : std::bit_cast<uint32_t>(static_cast<float>(x)), real);
}

int32_t Arithmetic::combined(ScalarOp op, DType real, int32_t a, int32_t b) {
  if (const std::optional<Opcode> code = plain_opcode(op)) return apply(*code, real, a, b);
  const int32_t unless_nan = apply(op == ScalarOp::maximum ? Opcode::greater_of : Opcode::less_of, real, b, a);
  return apply(Opcode::select, real, apply(Opcode::not_equal, real, b, b), b, unless_nan);
}

int32_t Arithmetic::computed(ScalarOp op, DType real, bool of_bools, const std::array<int32_t, 3>& v) {
  const auto both = [&](Opcode code, int32_t a, int32_t b) { return apply(code, real, a, b); };
  const auto of = [&](double x) { return number(x, real); };
  // clang-format off
  switch (op) {
    case ScalarOp::cast: return of_bools ? both(Opcode::bit_and, v[0], of(1)) : both(Opcode::not_equal, v[0], of(0));
    case ScalarOp::neg: return both(Opcode::bit_xor, v[0], of(-0.0));
    case ScalarOp::abs: return both(Opcode::bit_and, v[0], bits(real == f64 ? INT64_MAX : INT32_MAX, real));
    case ScalarOp::relu: return both(Opcode::greater_of, of(0), v[0]);
    case ScalarOp::maximum: case ScalarOp::minimum: return combined(op, real, v[0], v[1]);
    case ScalarOp::sign:
      return apply(Opcode::select, real, both(Opcode::less, v[0], of(0)), of(-1),
                   both(Opcode::bit_and, both(Opcode::less, of(0), v[0]), of(1)));
    default: break;
  }
  // clang-format on
  if (!of_bools || op == ScalarOp::where) return apply(plain_opcode(op).value(), real, v[0], v[1], v[2]);
  if (op == ScalarOp::add || op == ScalarOp::multiply)
    return both(op == ScalarOp::add ? Opcode::bit_or : Opcode::bit_and, v[0], v[1]);
  const int32_t differ = both(Opcode::bit_xor, v[0], v[1]);
  return op == ScalarOp::not_equal ? differ : both(Opcode::bit_xor, differ, bits(-1, real));
}

}  // namespace weft::detail::machine
