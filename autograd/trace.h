// Turns users' code into a subgraph.
#pragma once

#include "weft/core/graph/function.h"

namespace weft::detail {

/// A function, and the values of the graph around it that its last inputs stand for.
struct Closure {
  Function function;
  Values captured;

  /// The function's inputs: the arguments, and then what it captured.
  Values operands(Values arguments) const;
  /// Copies the function into the graph of the arguments.
  Values operator()(const Values& arguments) const;
};

/// The name of a function's input that stands for a captured value. A parameter's has the parameter's name.
inline constexpr const char* captured_name = "a captured value";

/// Makes both capture the same values, in the same order.
void share_captures(Closure& a, Closure& b);

struct Tracing {
  /// What the user called, for errors.
  std::string name;
  Location where;
  /// Whether what does not depend on the arguments stays outside, to be computed once. A lazy body must keep it.
  bool hoists = false;
};

/// Calls `body` on placeholders in `graph`, so that it can use any Value and sees the graph's scopes, and moves the
/// nodes that it adds into a function. The body may not update state from there.
Closure trace(const Graph& graph, const std::vector<TensorType>& types,
              const std::function<Values(const Values&)>& body, const Tracing& how);

std::vector<TensorType> types_of(const Values& values);
Values followed_by(Values front, const Values& back);

/// While it lives, the numbers that random ops draw depend on `index`, a 0-D int64.
class FreshDraws {
 public:
  explicit FreshDraws(const Value& index);

 private:
  Values redirect(Node& node);

  Value index_;
  bool is_deriving_ = false;
  NodeScope scope_;
};

}  // namespace weft::detail
