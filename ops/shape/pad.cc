#include <algorithm>

#include "weft/ops/builtin.h"
#include "weft/ops/shape/pad_op.h"

namespace weft {

std::span<const std::string_view> names_of(PadMode /*mode*/) {
  static constexpr std::array<std::string_view, 4> names{"constant", "reflect", "replicate", "circular"};
  return names;
}

namespace detail {
namespace {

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
    return where(columns <= rows + std::clamp(diagonal, -max_elements, max_elements), x, 0);
  }
};

}  // namespace

void register_pad_ops(OpRegistry& ops) { ops.add<Pad, Tril>(); }

}  // namespace detail

Value pad(const Located& x, const Shape& before, const Shape& after, const PadOptions& options) {
  return apply_op(detail::Pad{before, after, options}, {x}, x.where);
}

Value tril(const Located& x, int64_t diagonal) { return apply_op(detail::Tril{diagonal}, {x}, x.where); }

}  // namespace weft
