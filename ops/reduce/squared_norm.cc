#include "weft/ops/reduce/squared_norm.h"

#include "weft/ops/builtin.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/elementwise/cast_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail {
namespace {

/// x / n, if n is among the last few factors of x.
Value cofactor(V x, V n, int depth = 4) {
  const Value source = unwidened(x);
  if (Access::id(source) == Access::id(n)) return ones(x.graph(), {}, x.dtype());
  for (size_t side = 0; side < 2 && depth > 0 && is_product(source); ++side) {
    const Value rest = cofactor(input_of(source, side), n, depth - 1);
    if (rest.defined()) return cast(rest * input_of(source, 1 - side), x.dtype());
  }
  return {};
}

}  // namespace

bool is_norm(V x) { return producer(unwidened(x)).op.get_if<Norm>() != nullptr; }

Value smoothed_product(V x, V y) {
  if (!is_norm(y) && !is_norm(x)) return {};
  const Value n = unwidened(is_norm(y) ? y : x), factor = cofactor(is_norm(y) ? x : y, n);
  if (!factor.defined()) return {};
  const Value z = cast(input_of(n, 0), x.dtype());
  const auto& [axes, keepdim] = producer(n).op.get<Reduction>();
  const Value squares = sum(z * conj(z), axes ? ReducedAxes(*axes) : ReducedAxes(), keepdim);
  // The product stays, as the norm itself may be differentiated by. Adding 0 hides its factors from this function.
  return (x + 0) * (y + 0) + factor * where(n == 0, squares, 0);
}

}  // namespace weft::detail
