#pragma once

#include <functional>

#include "weft/autograd/arity.h"
#include "weft/core/graph/op/op_body.h"

namespace weft {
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
