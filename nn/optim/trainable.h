// Checks that all optimizers make. Not public API.
#pragma once

#include <algorithm>
#include <cmath>

#include "weft/core/graph/node.h"

namespace weft::detail {

inline void require_trainable(const std::string& optimizer, const Parameters& parameters) {
  require(!parameters.empty(), "{}: there are no parameters", optimizer);
  for (size_t k = 0; k < parameters.size(); ++k) {
    const Parameter& parameter = parameters[k];
    const char* problem = !parameter.defined()                            ? "is undefined"
                          : !is_inexact(parameter.type().dtype)           ? "has a dtype without gradients"
                          : parameter.is_frozen()                         ? "is frozen"
                          : std::ranges::count(parameters, parameter) > 1 ? "is listed twice"
                                                                          : nullptr;
    if (problem == nullptr) continue;
    fail("{}: parameter {}{} {}", optimizer, k,
         parameter.defined() ? message(" (\"{}\", {})", parameter.name(), parameter.type()) : "", problem);
  }
}

inline void require_loss(const std::string& optimizer, const Located& loss) {
  if (!is_float(loss.dtype()) || loss.type().count() != 1) {
    fail("{}: the loss must be one float, not {}{}", optimizer, loss.type(), at_line(loss.where));
  }
}

inline void require_amount(const std::string& optimizer, const char* option, double number) {
  require(std::isfinite(number) && number >= 0, "{}: {} must be finite and not negative, not {}", optimizer, option,
          number);
}

}  // namespace weft::detail
