#include "weft/ops/builtin.h"
#include "weft/ops/shape/pad_op.h"

namespace weft {

std::span<const std::string_view> names_of(PadMode /*mode*/) {
  static constexpr std::array<std::string_view, 4> names{"constant", "reflect", "replicate", "circular"};
  return names;
}

void detail::register_pad_ops(OpRegistry& ops) { ops.add<Pad>(); }

Value pad(const Located& x, const Shape& before, const Shape& after, const PadOptions& options) {
  return apply_op(detail::Pad{before, after, options}, {x}, x.where);
}

}  // namespace weft
