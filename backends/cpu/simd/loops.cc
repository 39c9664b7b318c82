#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/simd/loops.cc"
#include <hwy/foreach_target.h>
// The rest of this file is compiled once for each instruction set.
#include <cmath>

#include <hwy/contrib/math/math-inl.h>

#include "weft/backends/cpu/kernels/block_loops.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/cpu/simd/vector-inl.h"
#include "weft/core/tensor/scalar.h"
#include "weft/ops/elementwise/gelu_constants.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE void store_mask(Mask<T> mask, bool* to) {
  const hn::RebindToUnsigned<Tag<T>> words;
  const hn::Rebind<uint8_t, Tag<T>> bytes;
  const auto flags = hn::IfThenElseZero(hn::RebindMask(words, mask), hn::Set(words, 1));
  hn::StoreU(hn::TruncateTo(bytes, flags), bytes, reinterpret_cast<uint8_t*>(to));
}

template <class T, class Operand>
HWY_INLINE auto load_operand(const Operand* from) {
  if constexpr (std::same_as<Operand, bool>)
    return load_mask<T>(from);
  else
    return load(from);
}

template <class T, class Function, class Result, class... Operands, size_t... k>
HWY_INLINE void run_loop(Result* result, const BlockOperand* operands, int64_t count,
                         std::index_sequence<k...> /*places*/) {
  const std::array<BlockOperand, sizeof...(k)> blocks{operands[k]...};
  for (int64_t i = 0; i < count; i += loop_granule) {
    const std::tuple from{blocks[k].template at<Operands>(i)...};
#pragma GCC unroll 4
    for (int64_t j = 0; j < loop_granule; j += lanes<T>) {
      if (i + j >= count) return;
      const auto y = Function()(load_operand<T>(std::get<k>(from) + j)...);
      if constexpr (std::same_as<Result, bool>)
        store_mask<T>(y, result + i + j);
      else
        store(y, result + i + j);
    }
  }
}

template <class T, class Function, class Result, class... Operands>
HWY_FLATTEN void vector_loop(void* result, const BlockOperand* operands, int64_t count) {
  run_loop<T, Function, Result, Operands...>(static_cast<Result*>(result), operands, count,
                                             std::index_sequence_for<Operands...>());
}

// bfloat16 is the upper half of a float32.
using Words = hn::RebindToUnsigned<Tag<float>>;
using HalfWords = hn::Rebind<uint16_t, Words>;

[[maybe_unused]] void widen_bfloat16(void* result, const BlockOperand* operands, int64_t count) {
  const BlockOperand x = operands[0];
  for (int64_t i = 0; i < count; i += lanes<float>) {
    const auto bits = hn::ShiftLeft<16>(hn::PromoteTo(Words(), hn::LoadU(HalfWords(), x.at<uint16_t>(i))));
    store(hn::BitCast(Tag<float>(), bits), static_cast<float*>(result) + i);
  }
}

[[maybe_unused]] void widen_float32(void* result, const BlockOperand* operands, int64_t count) {
  const BlockOperand x = operands[0];
  for (int64_t i = 0; i < count; i += lanes<double>) {
    store(hn::PromoteTo(Tag<double>(), hn::LoadU(hn::Rebind<float, Tag<double>>(), x.at<float>(i))),
          static_cast<double*>(result) + i);
  }
}

[[maybe_unused]] void round_to_float32(void* result, const BlockOperand* operands, int64_t count) {
  const BlockOperand x = operands[0];
  const hn::Rebind<float, Tag<double>> floats;
  for (int64_t i = 0; i < count; i += lanes<double>)
    hn::StoreU(hn::DemoteTo(floats, load(x.at<double>(i))), floats, static_cast<float*>(result) + i);
}

/// To the nearest, and ties to even. Highway's own conversion cuts the lower half off.
[[maybe_unused]] void round_to_bfloat16(void* result, const BlockOperand* operands, int64_t count) {
  const BlockOperand x = operands[0];
  const Words words;
  for (int64_t i = 0; i < count; i += lanes<float>) {
    const Vector<float> number = load(x.at<float>(i));
    const auto bits = hn::BitCast(words, number), odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
    const auto rounded =
        hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(number)), hn::Or(bits, hn::Set(words, 0x400000)),
                       hn::Add(bits, hn::Add(odd, hn::Set(words, 0x7fff))));
    hn::StoreU(hn::TruncateTo(HalfWords(), hn::ShiftRight<16>(rounded)), HalfWords(),
               static_cast<uint16_t*>(result) + i);
  }
}

template <class From>
void integers_to_float32(void* result, const BlockOperand* operands, int64_t count) {
  const BlockOperand x = operands[0];
  for (int64_t i = 0; i < count; i += lanes<float>) {
    const auto integers = hn::LoadU(hn::Rebind<From, Tag<float>>(), x.at<From>(i));
    if constexpr (sizeof(From) == 4) {
      store(hn::ConvertTo(Tag<float>(), integers), static_cast<float*>(result) + i);
    } else {
      store(hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), integers)), static_cast<float*>(result) + i);
    }
  }
}

/// For the unsigned type of an integer of 8 or 16 bits.
template <class To>
void float32_to_integers(void* result, const BlockOperand* operands, int64_t count) {
  const BlockOperand x = operands[0];
  const hn::Rebind<To, Tag<float>> narrow;
  for (int64_t i = 0; i < count; i += lanes<float>) {
    const Vector<float> number = load(x.at<float>(i));
    To* to = static_cast<To*>(result) + i;
    if (hn::AllTrue(Tag<float>(), hn::Lt(hn::Abs(number), splat(0x1p31F)))) {
      hn::StoreU(hn::TruncateTo(narrow, hn::BitCast(Words(), hn::ConvertTo(Tag<int32_t>(), number))), narrow, to);
    } else {
      for (int64_t k = 0; k < lanes<float>; ++k) to[k] = static_cast<To>(Scalar::truncated(x.at<float>(i)[k]));
    }
  }
}

/// Highway's functions hold in a range. A vector that leaves it goes to the C library.
template <class V, class T = Element<V>>
HWY_NOINLINE V lane_by_lane(V x, T (*function)(T)) {
  std::array<T, lanes<T>> values{};
  store(x, values.data());
  for (T& value : values) value = function(value);
  return load(values.data());
}

template <class V, class T = Element<V>>
HWY_INLINE bool is_moderate_angle(V x) {
  return hn::AllTrue(Tag<T>(), hn::Le(hn::Abs(x), splat(T(30000))));
}

/// A logarithm `y`, mended where the number that it is taken of is not positive and finite.
template <class V, class T = Element<V>>
HWY_INLINE V with_log_limits(V y, V x) {
  const V limit = hn::IfThenElse(hn::Eq(x, splat(T(0))), splat(-infinity<T>),
                                 hn::IfThenElse(hn::Lt(x, splat(T(0))), hn::NaN(Tag<T>()), x));
  return hn::IfThenElse(hn::And(hn::Lt(splat(T(0)), x), hn::Lt(x, splat(infinity<T>))), y, limit);
}

/// The coefficients start with that of the highest power.
template <size_t count>
HWY_INLINE Vector<float> polynomial(Vector<float> t, std::array<float, count> coefficients) {
  Vector<float> sum = splat(coefficients[0]);
#pragma GCC unroll 8
  for (size_t k = 1; k < count; ++k) sum = hn::MulAdd(sum, t, splat(coefficients[k]));
  return sum;
}

[[maybe_unused]] HWY_INLINE Vector<float> bell(Vector<float> x) {
  return exponential(hn::Mul(hn::Mul(x, x), splat(-0.5F)));
}

/// The standard normal distribution's mass beyond |x|, over `bell(x)`. A minimax fit, with a relative error of 2e-7.
HWY_INLINE Vector<float> tail_over_bell(Vector<float> x) {
  const auto t = hn::Div(splat(1.0F), hn::MulAdd(hn::Abs(x), splat(0.3125F), splat(1.0F)));
  return hn::Mul(t, polynomial<8>(t, {0.0353779718F, -0.13601996F, 0.140750334F, -0.0049029924F, 0.105613552F,
                                      0.109604917F, 0.124914713F, 0.124661572F}));
}

[[maybe_unused]] HWY_INLINE Vector<float> normal_distribution(Vector<float> x, Vector<float> bell_of_x) {
  const auto tail = hn::Mul(tail_over_bell(x), bell_of_x);
  return hn::IfThenElse(hn::Lt(x, splat(0.0F)), tail, hn::Sub(splat(1.0F), tail));
}

/// Maclaurin's series below 0.5, and the normal distribution's tail above it.
[[maybe_unused]] HWY_INLINE Vector<float> error_function(Vector<float> x) {
  const auto size = hn::Abs(x), square = hn::Mul(x, x);
  const auto near = hn::Mul(hn::Mul(size, splat(2 * std::numbers::inv_sqrtpi_v<float>)),
                            polynomial<6>(square, {-1.0F / 1320, 1.0F / 216, -1.0F / 42, 0.1F, -1.0F / 3, 1}));
  const auto tail = tail_over_bell(hn::Mul(x, splat(std::numbers::sqrt2_v<float>)));
  const auto far = hn::NegMulAdd(hn::Add(tail, tail), exponential(hn::Neg(square)), splat(1.0F));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(0.5F)), near, far), x);
}

/// Beyond this, gelu's gate is 0 or 1 in any precision.
constexpr double gate_reach = 40;

/// x * gate, where a gate of 0 beats an infinite x.
template <class V, class T = Element<V>>
HWY_INLINE V gated(V x, V gate) {
  return hn::Mul(hn::IfThenElse(hn::Lt(x, splat(T(-gate_reach))), splat(T(-gate_reach)), x), gate);
}

template <class V, class T = Element<V>>
HWY_INLINE V approximate_normal_distribution(V x) {
  return logistic(hn::Mul(x, hn::MulAdd(hn::Mul(x, x), splat(T(gelu_cubic)), splat(T(gelu_linear)))));
}

/// The slope of an S-shaped curve: `central`, and in the tails `factor` times the slope of sigmoid at u.
/// Mostly u need not even be loaded.
template <class V, class T = Element<V>>
HWY_INLINE V with_tails(V central, V u, T factor) {
  const auto is_central = hn::Lt(splat(factor / 64), central);
  if (hn::AllTrue(Tag<T>(), is_central)) return central;
  const V small = exponential(hn::Neg(hn::Abs(u))), sum = hn::Add(splat(T(1)), small);
  return hn::IfThenElse(is_central, central, hn::Div(hn::Mul(splat(factor), small), hn::Mul(sum, sum)));
}

template <class T>
struct Rows {
  using V = Vector<T>;
  LoopTable& loops;

  template <class Result, class... Operands, class Function>
  void add(ScalarOp op, Function /*function*/) const {
    loops[{op, dtype_of<T>(), dtype_of<Result>()}] = vector_loop<T, Function, Result, Operands...>;
  }

  void add_arithmetic() const {
    add<T, T>(ScalarOp::neg, [](V x) { return hn::Neg(x); });
    add<T, T>(ScalarOp::abs, [](V x) { return hn::Abs(x); });
    add<T, T>(ScalarOp::sqrt, [](V x) { return hn::Sqrt(x); });
    add<T, T>(ScalarOp::floor, [](V x) { return hn::Floor(x); });
    add<T, T>(ScalarOp::relu, [](V x) { return hn::IfThenZeroElse(hn::Lt(x, splat(T(0))), x); });
    add<T, T, T>(ScalarOp::add, [](V x, V y) { return hn::Add(x, y); });
    add<T, T, T>(ScalarOp::subtract, [](V x, V y) { return hn::Sub(x, y); });
    add<T, T, T>(ScalarOp::multiply, [](V x, V y) { return hn::Mul(x, y); });
    add<T, T, T>(ScalarOp::divide, [](V x, V y) { return hn::Div(x, y); });
    add<T, T, T>(ScalarOp::maximum, [](V x, V y) { return hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::IsNaN(y)), y, x); });
    add<T, T, T>(ScalarOp::minimum, [](V x, V y) { return hn::IfThenElse(hn::Or(hn::Lt(y, x), hn::IsNaN(y)), y, x); });
  }

  void add_logic() const {
    add<bool, T, T>(ScalarOp::equal, [](V x, V y) { return hn::Eq(x, y); });
    add<bool, T, T>(ScalarOp::not_equal, [](V x, V y) { return hn::Not(hn::Eq(x, y)); });
    add<bool, T, T>(ScalarOp::less, [](V x, V y) { return hn::Lt(x, y); });
    add<bool, T, T>(ScalarOp::less_equal, [](V x, V y) { return hn::Le(x, y); });
    add<T, bool, T, T>(ScalarOp::where, [](Mask<T> condition, V x, V y) { return hn::IfThenElse(condition, x, y); });
  }

  void add_analysis() const {
    add<T, T>(ScalarOp::exp, [](V x) { return exponential(x); });
    add<T, T>(ScalarOp::tanh, [](V x) { return hyperbolic_tangent(x); });
    add<T, T>(ScalarOp::sigmoid, [](V x) { return logistic(x); });
    add<T, T, T>(ScalarOp::tanh_slope,
                 [](V x, V y) { return with_tails(hn::Sub(splat(T(1)), hn::Mul(y, y)), hn::Add(x, x), T(4)); });
    add<T, T, T>(ScalarOp::sigmoid_slope,
                 [](V x, V y) { return with_tails(hn::Mul(y, hn::Sub(splat(T(1)), y)), x, T(1)); });
    add<T, T>(ScalarOp::expm1, [](V x) {
      if (!hn::AllFalse(Tag<T>(), hn::Lt(splat(T(80)), x))) return lane_by_lane<V, T>(x, std::expm1);
      return hn::CopySign(exponential_less_one(clamped(x, T(-80), T(80))), x);
    });
    add<T, T>(ScalarOp::log, [](V x) { return with_log_limits(hn::Log(Tag<T>(), x), x); });
    add<T, T>(ScalarOp::log1p, [](V x) { return with_log_limits(hn::Log1p(Tag<T>(), x), hn::Add(x, splat(T(1)))); });
    add<T, T>(ScalarOp::asinh, [](V x) {
      // Far out it is log(2 |x|), and the square would overflow.
      const V one = splat(T(1)), size = hn::Abs(x), square = hn::Mul(x, x);
      const auto is_far = hn::Gt(size, splat(T(1e9)));
      const V near = hn::Add(size, hn::Div(square, hn::Add(one, hn::Sqrt(hn::Add(one, square)))));
      const V excess = hn::IfThenElse(is_far, hn::Sub(size, one), near);
      const V logarithm = with_log_limits(hn::Log1p(Tag<T>(), excess), hn::Add(size, one));
      return hn::CopySign(hn::Add(logarithm, hn::IfThenElseZero(is_far, splat(std::numbers::ln2_v<T>))), x);
    });
    add<T, T>(ScalarOp::sin, [](V x) {
      if (!is_moderate_angle(x)) return lane_by_lane<V, T>(x, std::sin);
      return hn::IfThenElse(hn::Eq(x, splat(T(0))), x, hn::Sin(Tag<T>(), x));  // Highway's loses the sign of a zero.
    });
    add<T, T>(ScalarOp::cos,
              [](V x) { return is_moderate_angle(x) ? hn::Cos(Tag<T>(), x) : lane_by_lane<V, T>(x, std::cos); });
    if constexpr (std::same_as<T, float>) add<T, T>(ScalarOp::erf, [](V x) { return error_function(x); });
  }

  void add_gelu() const {
    add<T, T>(ScalarOp::approximate_gelu, [](V x) { return gated(x, approximate_normal_distribution(x)); });
    add<T, T, T>(ScalarOp::approximate_gelu_grad, [](V x, V dout) {
      x = clamped(x, T(-gate_reach), T(gate_reach));
      const V gate = approximate_normal_distribution(x);
      const V inner_slope = hn::MulAdd(hn::Mul(x, x), splat(T(3 * gelu_cubic)), splat(T(gelu_linear)));
      return hn::Mul(dout, hn::MulAdd(x, hn::Mul(hn::NegMulAdd(gate, gate, gate), inner_slope), gate));
    });
    if constexpr (std::same_as<T, float>) {
      add<T, T>(ScalarOp::gelu, [](V x) { return gated(x, normal_distribution(x, bell(x))); });
      add<T, T, T>(ScalarOp::gelu_grad, [](V x, V dout) {
        x = clamped(x, T(-gate_reach), T(gate_reach));
        const V height = bell(x);
        return hn::Mul(dout, hn::MulAdd(x, hn::Mul(height, splat(T(normal_peak))), normal_distribution(x, height)));
      });
    }
  }

  void add_all() const {
    add_arithmetic();
    add_logic();
    add_analysis();
    add_gelu();
  }
};

}  // namespace

// Without vectors, the scalar loops do as well.
void add_loops([[maybe_unused]] LoopTable& loops) {
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  Rows<float>{loops}.add_all();
  Rows<double>{loops}.add_all();
  loops[{ScalarOp::cast, f32, f64}] = widen_float32;
  loops[{ScalarOp::cast, f64, f32}] = round_to_float32;
  loops[{ScalarOp::cast, i8, f32}] = integers_to_float32<int8_t>;
  loops[{ScalarOp::cast, u8, f32}] = integers_to_float32<uint8_t>;
  loops[{ScalarOp::cast, i32, f32}] = integers_to_float32<int32_t>;
  loops[{ScalarOp::cast, f32, i8}] = loops[{ScalarOp::cast, f32, u8}] = float32_to_integers<uint8_t>;
  loops[{ScalarOp::cast, f32, i16}] = float32_to_integers<uint16_t>;
  loops[{ScalarOp::cast, bf16, f32}] = widen_bfloat16;
  loops[{ScalarOp::cast, f32, bf16}] = round_to_bfloat16;
#endif
}

int64_t this_target() { return HWY_TARGET; }

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(add_loops);
HWY_EXPORT(this_target);

void add_vector_loops(LoopTable& loops) { HWY_DYNAMIC_DISPATCH(add_loops)(loops); }

int64_t highway_target() { return HWY_DYNAMIC_DISPATCH(this_target)(); }
const char* instruction_set() { return hwy::TargetName(highway_target()); }

void limit_instruction_set() {
  const char* limit = std::getenv("WEFT_MAX_ISA");  // NOLINT(concurrency-mt-unsafe)
  if (limit == nullptr) return;
  require(std::string_view(limit) == "avx2", "WEFT_MAX_ISA can only be \"avx2\", not \"{}\"", limit);
  hwy::DisableTargets(HWY_AVX2 - 1);
}

}  // namespace weft::detail::cpu
#endif
