#pragma once

#include <string>

#include "weft/core/graph/op/op.h"
#include "weft/ops/shape/image_op.h"

namespace weft::detail {

/// `Kernel::decline` for images that the op's decomposition must first turn into an NCHW batch.
template <class Attributes>
std::string unless_nchw(const Op& op, const InputTypes& inputs) {
  return is_nchw(*inputs[0], op.get<Attributes>().format) ? "" : "the input is not an NCHW batch";
}

}  // namespace weft::detail
