#include "weft/ops/literal.h"

#include "weft/ops/builtin.h"
#include "weft/ops/elementwise/cast_op.h"

namespace weft::detail {
namespace {

/// One of its inputs, which are the same but for rounding. A plan does not compute the other.
struct Literal {
  static constexpr auto signature = "literal(rounded, exact: constant) -> y";
  static constexpr OpTraits traits{.exact = true};
  bool is_exact = false;

  void fields(Fields& f) { f("is_exact", is_exact); }
  TensorType infer(const TensorType& rounded, const TensorType& exact) const {
    require_kind(rounded, inexacts);
    require_type("exact", &exact, {exact.dtype, rounded.shape});
    return is_exact ? exact : rounded;
  }
  Gradients gradient(const Backward& b) const { return {cast(b.dout(), b.input().dtype())}; }
  Value decompose(const Value& rounded, const Value& exact) const { return is_exact ? exact : rounded; }
  Values batch(const Batch& b) const { return b.applied(b.all_mapped()); }
};

}  // namespace

Value as_literal(const Value& rounded, const Value& exact) { return apply_op(Literal{}, {rounded, exact}); }

bool is_literal(const Value& x) {
  if (!x.defined() || real_dtype(x.dtype()) != f32 || !producer(x).op.signature().traits.exact) return false;
  return producer(x).op.get_if<Literal>() != nullptr;
}

Value literal_as(const Value& literal, DType dtype) {
  // It passes through a node that reads the literal, so that the literal can be differentiated by.
  if (real_dtype(dtype) != f64 && !is_integer(dtype)) return apply_op(Cast{dtype}, {literal});
  return cast(apply_op(Literal{true}, {literal, input_of(literal, 1)}), dtype);
}

void register_literal_ops(OpRegistry& ops) { ops.add<Literal>(); }

}  // namespace weft::detail
