#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// What fills a margin: a number, the mirror image without the edge, the edge, or the other end.
enum class PadMode : uint8_t { constant, reflect, replicate, circular };
/// The names of the enumerators, which let an op have one as an attribute.
std::span<const std::string_view> names_of(PadMode);

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;
};
/// Adds margins. There is one size in `before` and one in `after` for each axis. A negative one crops.
Value pad(const Located& x, const Shape& before, const Shape& after, const PadOptions& options = {});

}  // namespace weft
