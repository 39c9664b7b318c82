#pragma once

#include <concepts>
#include <functional>
#include <utility>

#include "weft/core/graph/op/op.h"

namespace weft {
namespace detail {

template <size_t>
using ValueArgument = const Value&;

/// How many Values `F` takes one by one, or 0 if it does not take them so.
template <class F, size_t... position>
constexpr size_t arity() {
  constexpr size_t count = sizeof...(position), most = 12;
  if constexpr (count > 0 && std::invocable<F&, ValueArgument<position>...>) {
    return count;
  } else if constexpr (count < most) {
    return arity<F, position..., count>();
  } else {
    return 0;
  }
}

template <class F, size_t... position>
Values call_with(F& body, const Values& arguments, std::index_sequence<position...> /*positions*/) {
  constexpr size_t count = sizeof...(position);
  if constexpr (count == 0) {
    return as_list(body(arguments));
  } else {
    require(arguments.size() == count, "the function takes {} arguments, but is given {}", count, arguments.size());
    return as_list(body(arguments[position]...));
  }
}

template <class F>
concept TakesValues = (arity<F>() > 0) || std::invocable<F&, const Values&>;

}  // namespace detail

/// Code that builds a stretch of graph: any callable that takes some Values, or one `Values`, and returns a Value or
/// `Values`.
class GraphFunction {
 public:
  template <detail::TakesValues F>
  GraphFunction(F body)
      : body_([body](const Values& arguments) mutable {
          return detail::call_with(body, arguments, std::make_index_sequence<detail::arity<F>()>());
        }) {}

  /// Adds the nodes to the graph of the arguments.
  Values call(const Values& arguments) const { return body_(arguments); }

 private:
  std::function<Values(const Values&)> body_;
};

}  // namespace weft
