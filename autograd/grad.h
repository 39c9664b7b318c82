// Derivatives as graph transforms. Their results are ordinary Values, which can be differentiated again.
// Complex gradients follow PyTorch's convention. An op that lacks a rule on the path is an error that names it.
#pragma once

#include <concepts>
#include <initializer_list>

#include "weft/core/graph/parameter.h"
#include "weft/core/graph/value.h"

namespace weft {

/// An argument that is one Value or several, and the line that passed it.
struct ValueList : Values {
  ValueList() = default;
  ValueList(const Value& value, Location where = {}) : Values{value}, where(where) {}
  ValueList(std::initializer_list<Value> values, Location where = {}) : Values(values), where(where) {}
  ValueList(Values values, Location where = {}) : Values(std::move(values)), where(where) {}

  Location where{nullptr, 0};
};

/// For each of `wrt`, the gradient of the sum of `of[i] * seeds[i]`, with the type of that Value. Each seed has the
/// type of `of[i]`, and is ones by default. Where nothing connects the two, the gradient is zeros. It throws if one of
/// `wrt` is neither float nor complex, is a computed Value that no op reads, such as a new slice of what the function
/// reads, or has leaked from the body of a loop.
Values grad(const ValueList& of, const Values& wrt, const ValueList& seeds = {});
/// The same with respect to parameters, over all of their uses in the graph.
Values grad(const ValueList& of, const Parameters& wrt, const ValueList& seeds = {});
/// The same with respect to one Value.
template <std::derived_from<Value> T>
Value grad(const ValueList& of, const T& wrt, const ValueList& seeds = {}) {
  return grad(of, Values{wrt}, seeds)[0];
}

/// The same with respect to one Parameter.
template <std::same_as<Parameter> T>
Value grad(const ValueList& of, const T& wrt, const ValueList& seeds = {}) {
  return grad(of, Parameters{wrt}, seeds)[0];
}

/// Forward mode: how each of `of` changes when each of `wrt` moves along its tangent, which has its type.
/// The results have the types of `of`. It throws where `grad` does.
Values jvp(const Values& of, const ValueList& wrt, const ValueList& tangents);
/// The same for one Value.
template <std::derived_from<Value> T>
Value jvp(const T& of, const ValueList& wrt, const ValueList& tangents) {
  return jvp(Values{of}, wrt, tangents)[0];
}

}  // namespace weft
