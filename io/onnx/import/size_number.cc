#include "weft/io/onnx/import/size_number.h"

#include <cmath>

#include "weft/core/error.h"
#include "weft/core/tensor/sizes.h"

namespace weft::detail::onnx {
namespace {

using N = const SizeNumber&;

constexpr int top_bit = 62;
constexpr int64_t bit(int place) { return int64_t{1} << place; }

/// The same number as a single term, which products do not multiply out. Unlike `deferred`, it survives an export.
Dim sealed(const Dim& x) { return min(x, bit(top_bit)); }

/// 2^exponent, with the exponent clamped to [0, top_bit].
Dim power_of_two(const Dim& exponent) {
  const Dim places = min(max(exponent, 0), top_bit);
  Dim power = 1;
  for (int k = 1; k < top_bit; k *= 2) power = power * sealed(1 + (bit(k) - 1) * (places / k - places / (2 * k) * 2));
  return power;
}

/// 2 * (a / b), plus 1 if that leaves a rest: all that rounding needs to know of the digits that are cut off.
Dim sticky_quotient(const Dim& a, const Dim& b) { return 2 * (a / b) + is_nonzero(a - a / b * b); }

/// `sticky_quotient(a * b, c)` for mantissas, whose product may not fit an int64: b is taken a few bits at a time.
Dim sticky_quotient(const Dim& a, const Dim& b, const Dim& c, int digits) {
  const int width = top_bit - 2 - digits;
  Dim whole = 0, rest = 0, taken = 0;
  for (int place = (digits + 2) / width * width;; place -= width) {
    rest = sealed(rest * bit(width) + a * sealed(b / bit(place) - taken * bit(width)));
    if (place == 0) return 2 * whole * bit(width) + sticky_quotient(rest, c);
    taken = b / bit(place);
    whole = whole * bit(width) + rest / c;
    rest = sealed(rest - rest / c * c);
  }
}

/// x rounded to a mantissa of exactly this many digits. A zero gets an exponent that is below any other's.
SizeNumber normalized(N x, int digits) {
  const Dim mantissa = sealed(x.mantissa), excess = sealed(bit_length(mantissa) - digits);
  return {sealed(SizeNumber{mantissa, -excess}.round()),
          sealed(x.exponent + excess - 4096 * (1 - is_nonzero(mantissa)))};
}

/// Whether it is a size, or a constant with few digits, times a modest power of two.
bool is_short(N x) {
  const auto is_within = [](const Dim& n, int64_t limit) { return n.is_constant() && std::abs(n.value()) <= limit; };
  return is_within(x.exponent, 10) && (!x.mantissa.is_constant() || is_within(x.mantissa, 4096));
}

bool are_exact(N a, N b) { return (a.exponent == 0 && b.exponent == 0) || (is_short(a) && is_short(b)); }
bool has_mantissa(N x, int64_t magnitude) { return x.mantissa == magnitude || x.mantissa == -magnitude; }

/// What `combine` makes of the mantissas, once the two have one exponent.
template <class Combine>
SizeNumber aligned(N a, N b, const Combine& combine) {
  const Dim low = min(a.exponent, b.exponent);
  return {combine(a.mantissa * power_of_two(a.exponent - low), b.mantissa * power_of_two(b.exponent - low)), low};
}

}  // namespace

Dim is_nonzero(const Dim& x) { return min(max(x, -x), 1); }

Dim bit_length(const Dim& x) {
  const Dim magnitude = max(x, -x);
  Dim length = 0;
  for (int place = 0; place < top_bit; ++place) length = length + min(magnitude / bit(place), 1);
  return length;
}

SizeNumber SizeNumber::of(double number) {
  require(std::isfinite(number), "a size meets the number {}", number);
  if (number == 0) return {0};
  int exponent = 0;
  auto mantissa = static_cast<int64_t>(std::ldexp(std::frexp(number, &exponent), 53));
  for (exponent -= 53; mantissa % 2 == 0; ++exponent) mantissa /= 2;
  return {mantissa, exponent};
}

Dim SizeNumber::floor() const {
  const Dim whole = mantissa * power_of_two(exponent) / power_of_two(-exponent);
  return exponent.is_constant() ? whole : deferred(whole);
}

Dim SizeNumber::round() const {
  const Dim quarters = sealed(sticky_quotient(2 * mantissa * power_of_two(exponent), power_of_two(-exponent)));
  return (quarters + 1 + (quarters / 4 - quarters / 8 * 2)) / 4;
}

SizeNumber SizeArithmetic::converted(N x) const { return is_short(x) ? x : normalized(x, digits); }

SizeNumber SizeArithmetic::sum(N a, N b) const {
  if (digits == 0 || (is_short(a) && is_short(b))) return aligned(a, b, std::plus());
  const SizeNumber x = normalized(a, digits), y = normalized(b, digits);
  const Dim high = max(x.exponent, y.exponent);
  const auto part = [&](N n) { return sticky_quotient(8 * n.mantissa, power_of_two(high - n.exponent)); };
  return normalized({part(x) + part(y), high - 4}, digits);
}

SizeNumber SizeArithmetic::product(N a, N b) const {
  const auto scales = [](N factor, N x) { return has_mantissa(factor, 1) || (has_mantissa(factor, 3) && is_short(x)); };
  if (digits == 0 || scales(a, b) || scales(b, a)) return {a.mantissa * b.mantissa, a.exponent + b.exponent};
  const SizeNumber x = normalized(a, digits), y = normalized(b, digits);
  return normalized(
      {sticky_quotient(x.mantissa, y.mantissa, bit(digits - 4), digits), x.exponent + y.exponent + digits - 5}, digits);
}

SizeNumber SizeArithmetic::quotient(N a, N b) const {
  if (has_mantissa(b, 1)) return {a.mantissa * b.mantissa, a.exponent - b.exponent};
  const SizeNumber x = normalized(a, digits), y = normalized(b, digits);
  return normalized(
      {sticky_quotient(x.mantissa, bit(digits + 2), y.mantissa, digits), x.exponent - y.exponent - digits - 3}, digits);
}

Dim SizeArithmetic::is_less(N a, N b) const { return min(max(sum(b, -a).mantissa, 0), 1); }

SizeNumber SizeArithmetic::larger(N a, N b) const {
  if (!are_exact(a, b)) return chosen(is_less(a, b), b, a);
  return aligned(a, b, [](const Dim& x, const Dim& y) { return max(x, y); });
}

SizeNumber chosen(const Dim& flag, N a, N b) {
  const auto choose = [&](const Dim& x, const Dim& y) { return flag * x + (1 - flag) * y; };
  return are_exact(a, b) ? aligned(a, b, choose)
                         : SizeNumber{choose(a.mantissa, b.mantissa), choose(a.exponent, b.exponent)};
}

}  // namespace weft::detail::onnx
