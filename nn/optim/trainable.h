// What all optimizers need. Not public API. `optimizer` opens each error.
#pragma once

#include "weft/core/graph/parameter.h"
#include "weft/core/graph/value.h"

namespace weft::detail {

void require_trainable(const std::string& optimizer, const Parameters& parameters);
void require_amount(const std::string& optimizer, const char* option, double number);

/// The gradient of each parameter, undefined where the loss does not reach it. It must reach one.
Values reached_gradients(const std::string& optimizer, const Located& loss, const Parameters& parameters);

}  // namespace weft::detail
