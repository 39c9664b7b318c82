// Parameters as keys. Not public API.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "weft/core/graph/node.h"

namespace weft::detail {

struct ParameterHash {
  size_t operator()(const Parameter& parameter) const { return std::hash<const void*>()(&Access::state(parameter)); }
};

using ParameterSet = std::unordered_set<Parameter, ParameterHash>;
template <class T>
using ParameterMap = std::unordered_map<Parameter, T, ParameterHash>;

}  // namespace weft::detail
