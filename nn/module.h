#pragma once

#include <algorithm>

#include "weft/core/graph/parameter.h"

namespace weft {

/// The parameters of several layers, in order. One that layers share is listed once.
template <class... Layers>
Parameters parameters(const Layers&... layers) {
  Parameters all;
  for (const Parameters& own : std::initializer_list<Parameters>{layers.parameters()...}) {
    for (const Parameter& parameter : own) {
      if (std::find(all.begin(), all.end(), parameter) == all.end()) all.push_back(parameter);
    }
  }
  return all;
}

}  // namespace weft
