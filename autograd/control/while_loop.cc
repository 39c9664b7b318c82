#include "weft/autograd/control/while_loop.h"

#include <algorithm>

#include "weft/autograd/control/repeat.h"
#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/trace.h"
#include "weft/ops/checks.h"
#include "weft/ops/ops.h"
#include "weft/ops/rules.h"

namespace weft {

Values detail::repeat_while(const ValueList& state, const GraphFunction& condition, const GraphFunction& body,
                            const Dim& max_steps, const std::string& problem) {
  const std::string line = at_line(state.where);
  require(!state.empty(), "while_loop: it needs a state{}", line);
  const Graph graph = state[0].graph();
  ids_in(graph, state, "while_loop");
  const auto holds_of = [&](const Values& now) {
    const Values results = condition.call(now);
    require(results.size() == 1 && results[0].dtype() == boolean && results[0].type().count().may_equal(1),
            "while_loop: the condition must give one bool, not {}{}", types_of(results), line);
    return reshaped(results[0], {});
  };

  // The state is followed by the number of steps so far, and by whether to go on.
  const int64_t count = std::ssize(state);
  const Values initial = followed_by(state, {zeros(graph, {}, i64, state.where), holds_of(state)});
  const auto step = [&](const Values& arguments) {
    const FreshDraws draws(arguments[count]);
    const Values next = body.call({arguments.begin(), arguments.begin() + count});
    require(std::ranges::equal(next, state, types_may_equal, &Value::type, &Value::type),
            "while_loop: the state is {}, but the body makes it {}{}", types_of(state), types_of(next), line);
    return followed_by(next, {arguments[count] + 1, holds_of(next)});
  };
  const Closure closure = trace(graph, types_of(initial), step, {"while_loop", state.where});

  While op;
  op.body = std::make_shared<const Function>(closure.function);
  op.length = max_steps;
  op.carried = count + 2;
  op.counter = count;
  op.condition = count + 1;
  op.problem = problem;
  Values outputs = apply_all(op, closure.operands(initial), state.where);
  outputs.resize(count);
  return outputs;
}

Values while_loop(const ValueList& state, const GraphFunction& condition, const GraphFunction& body,
                  const WhileOptions& options) {
  if (!options.max_steps) fail("while_loop: it needs max_steps{}", detail::at_line(state.where));
  return detail::repeat_while(state, condition, body, *options.max_steps,
                              options.may_stop ? "" : "the condition still holds");
}

}  // namespace weft
