// The transform behind `vmap`. A mapped value has the members as one more axis, in front, so its rank tells it apart.
#pragma once

#include "weft/autograd/trace.h"

namespace weft::detail {

/// What becomes of a node that has a gradient rule, and no `batch` rule that serves it.
enum class Unruled {
  wrapped,  ///< It waits in a `Mapped` op, which keeps its gradient rule.
  opened,   ///< It goes through its decomposition, or else through a loop over the members.
};

/// Copies the function into `graph` for `size` members at once. Results that no mapped argument reaches are not mapped.
Values batched(const Graph& graph, const Function& function, const Values& arguments, const Dim& size);

/// The same, with every result mapped.
Values batched_whole(const Graph& graph, const Function& function, const Values& arguments, const Dim& size,
                     Unruled unruled = Unruled::wrapped);

/// `batched_whole` for what was traced in the graph of the arguments. Its scopes have had their say already.
Values map_closure(const Closure& closure, const Values& arguments, const Dim& size);

/// Stacks what `pass` gives for each direction below `count`, which it is told as a 0-D int64. The directions go
/// through as a batch, in chunks that keep its values near the cache. What they share is computed once.
Values for_each_direction(const Graph& graph, const Dim& count, const std::function<Values(const Value&)>& pass,
                          const Tracing& how);

/// Takes the inputs of code that only the `chosen` members run. The others are given those of a member that does, with
/// no gradient, so they meet no NaN and no error that it would not. One member must be chosen.
class Donor {
 public:
  explicit Donor(const Value& chosen);

  Value operator()(const Value& mapped) const;

 private:
  Value chosen_, donor_;
};

/// `where` between mapped values, by one bool for each member.
Value by_member(const Value& condition, const Value& x, const Value& y);

}  // namespace weft::detail
