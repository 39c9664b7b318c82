#pragma once

#include <string>

#include "weft/core/tensor/tensor.h"

namespace weft::detail {

/// What the copies of one Parameter share.
struct ParameterState {
  std::string name;
  Tensor host;  ///< Its storage never moves, so plans may keep its address.
};

}  // namespace weft::detail
