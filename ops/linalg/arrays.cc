#include <algorithm>

#include "weft/ops/builtin.h"

namespace weft {
namespace detail {
namespace {

int64_t within_reach(int64_t offset) { return std::clamp(offset, -max_elements, max_elements); }

struct Tril {
  static constexpr auto signature = "tril(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  int64_t diagonal = 0;

  void fields(Fields& f) { f("diagonal", diagonal); }
  TensorType infer(const TensorType& x) const {
    require(x.rank() >= 2, "takes matrices, not {}", x);
    return x;
  }
  Value decompose(const Value& x) const {
    const Value rows = unsqueeze(arange(x.graph(), x.dim(-2)), {1}), columns = arange(x.graph(), x.dim(-1));
    return where(columns <= rows + within_reach(diagonal), x, 0);
  }
};

struct Triu : Composed<Triu> {
  static constexpr auto signature = "triu(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  int64_t diagonal = 0;

  void fields(Fields& f) { f("diagonal", diagonal); }
  Value decompose(const Value& x) const {
    return where(tril(ones(x.graph(), {x.dim(-2), x.dim(-1)}, boolean), within_reach(diagonal) - 1), 0, x);
  }
};

struct OnDiagonal {
  static constexpr OpTraits traits{.exact = true};
  int64_t offset = 0;

  void fields(Fields& f) { f("offset", offset); }
  int64_t first_row() const { return std::max<int64_t>(-within_reach(offset), 0); }
  int64_t first_column() const { return std::max<int64_t>(within_reach(offset), 0); }
};

struct Diagonal : OnDiagonal, Composed<Diagonal> {
  static constexpr auto signature = "diagonal(x) -> y";

  Value decompose(const Value& x) const {
    const Value steps = arange(x.graph(), max(min(x.dim(-2) - first_row(), x.dim(-1) - first_column()), 0));
    return gather(flatten(x, -2), (steps + first_row()) * x.dim(-1) + steps + first_column(), -1);
  }
};

struct DiagEmbed : OnDiagonal, Composed<DiagEmbed> {
  static constexpr auto signature = "diag_embed(x) -> y";

  Value decompose(const Value& x) const {
    const Value places = arange(x.graph(), x.dim(-1) + first_row() + first_column());
    const Value rows =
        pad(x, joined(Shape(x.rank() - 1, 0), {first_row()}), joined(Shape(x.rank() - 1, 0), {first_column()}));
    return where(places - unsqueeze(places, 1) == offset, unsqueeze(rows, -1), 0);
  }
};

struct Roll : Composed<Roll> {
  static constexpr auto signature = "roll(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  Shape shifts;
  Axes axes;

  void fields(Fields& f) {
    f.required("shifts", shifts);
    f.required("axes", axes);
  }
  Value decompose(const Value& x) const {
    require(shifts.size() == axes.size(), "the axes {} need one shift each, not {}", axes, shifts);
    Value y = x;
    for (size_t k = 0; k < axes.size(); ++k) {
      const Dim length = max(x.dim(axes[k]), 1), cut = -shifts[k] - -shifts[k] / length * length;
      y = reshaped(concat({slice(y, cut, {}, {axes[k]}), slice(y, 0, cut, {axes[k]})}, axes[k]), x.shape());
    }
    return y;
  }
};

struct Cross : Composed<Cross> {
  static constexpr auto signature = "cross(x, y) -> z";

  Value decompose(const Value& x, const Value& y) const {
    require(x.dim(-1).may_equal(3) && y.dim(-1).may_equal(3), "takes vectors of 3 elements, not {} and {}", x.type(),
            y.type());
    return roll(x, {-1}, {-1}) * roll(y, {1}, {-1}) - roll(x, {1}, {-1}) * roll(y, {-1}, {-1});
  }
};

}  // namespace

void register_array_ops(OpRegistry& ops) { ops.add<Tril, Triu, Diagonal, DiagEmbed, Roll, Cross>(); }

}  // namespace detail

Value tril(const Located& x, int64_t diagonal) { return apply_op(detail::Tril{diagonal}, {x}, x.where); }
Value triu(const Located& x, int64_t diagonal) { return apply_op(detail::Triu{{}, diagonal}, {x}, x.where); }
Value diagonal(const Located& x, int64_t offset) { return apply_op(detail::Diagonal{{offset}, {}}, {x}, x.where); }
Value diag_embed(const Located& x, int64_t offset) { return apply_op(detail::DiagEmbed{{offset}, {}}, {x}, x.where); }
Value roll(const Located& x, const Shape& shifts, const Axes& axes) {
  return apply_op(detail::Roll{{}, shifts, axes}, {x}, x.where);
}
Value cross(const Operand& x, const Operand& y) { return apply_to_operands(detail::Cross{}, {x, y}); }

}  // namespace weft
