// Ops that own subgraphs.
#include "weft/autograd/control/scan.h"
#include "weft/autograd/custom_gradient.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/import/call.h"

namespace weft::detail::onnx {
namespace {

const GraphProto& subgraph(C c, std::string_view name) { return *c.get<std::shared_ptr<const GraphProto>>(name); }

Values joined_values(Values a, const Values& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Runs the body at each step. It takes the states, then the elements, and gives the states, then its outputs.
Values looped(const Values& states, const Values& sequences,
              const std::function<Values(const Values&, const Values&)>& body) {
  const auto [last, stacks] = scan(
      states, sequences,
      [&](const Values& now, const Values& elements) {
        const Values results = body(now, elements);
        require(results.size() >= states.size(), "its body has too few outputs");
        const auto middle = results.begin() + std::ssize(states);
        return ScanResult{{results.begin(), middle}, {middle, results.end()}};
      },
      {}, nowhere);
  return joined_values(last, stacks);
}

/// Where the condition is known only in the run, both branches are computed.
Values branch(C c) {
  const GraphProto &yes = subgraph(c, "then_branch"), &no = subgraph(c, "else_branch");
  const Value condition = as_scalar(c[0]);
  if (const std::optional<Tensor> known = c.known(condition)) return c.run(known->item<bool>() ? yes : no, {});
  Values results = c.run(yes, {});
  const Values others = c.run(no, {});
  require(results.size() == others.size(), "its branches have {} and {} outputs", results.size(), others.size());
  for (size_t k = 0; k < results.size(); ++k) {
    require(results[k].type() == others[k].type(), "its branches give {} and {}, and only the run decides between them",
            results[k].type(), others[k].type());
    results[k] = where(condition, results[k], others[k]);
  }
  return results;
}

/// One number of a list for each input or output, which is all zeros if it is absent.
int64_t setting(C c, std::string_view name, size_t position, size_t count) {
  const auto* list = c.find<Sizes>(name);
  require(list == nullptr || list->size() == count, "the attribute \"{}\" needs {} numbers", name, count);
  return list != nullptr ? (*list)[position] : 0;
}

Values scanned(C c) {
  require(c.opset() >= 9, "its form of opset 8, with a batch axis, is not supported");
  const Values inputs = c.inputs();
  const auto count = c.get<int64_t>("num_scan_inputs");
  require(count > 0 && count <= std::ssize(inputs), "it cannot scan {} of {} inputs", count, inputs.size());
  const Values states(inputs.begin(), inputs.end() - count);
  Values sequences;
  for (int64_t k = 0; k < count; ++k) {
    const Value x = moved_axis(inputs[states.size() + k], setting(c, "scan_input_axes", k, count), 0);
    sequences.push_back(setting(c, "scan_input_directions", k, count) != 0 ? flip(x, {0}) : x);
  }
  const GraphProto& body = subgraph(c, "body");
  Values results = looped(states, sequences, [&](const Values& now, const Values& elements) {
    return c.run(body, joined_values(now, elements));
  });
  const std::span stacks = std::span(results).subspan(states.size());
  for (size_t k = 0; k < stacks.size(); ++k) {
    if (setting(c, "scan_output_directions", k, stacks.size()) != 0) stacks[k] = flip(stacks[k], {0});
    stacks[k] = moved_axis(stacks[k], 0, setting(c, "scan_output_axes", k, stacks.size()));
  }
  return results;
}

/// Only the `for` loop: the number of steps decides shapes, so it cannot wait for the run.
Values counted_loop(C c) {
  const GraphProto& body = subgraph(c, "body");
  const auto require_true = [&](V condition) {
    const std::optional<Tensor> known = c.known(as_scalar(condition));
    require(known && known->item<bool>(), "a loop that a condition can end is not supported");
  };
  require(c.has(0), "a loop that only a condition ends is not supported");
  if (c.has(1)) require_true(c[1]);
  const Shape count = c.sizes(0);
  const Values states = c.inputs(2);
  require(count.size() == 1, "it takes one number of steps, not {}", count);
  require(!body.outputs.empty(), "its body has no outputs");
  return looped(states, {arange(c.graph(), max(count[0], 0))}, [&](const Values& now, const Values& step) {
    const Values results = c.run(body, joined_values({step[0], ones(c.graph(), {}, boolean)}, now));
    require_true(results[0]);
    return Values(results.begin() + 1, results.end());
  });
}

/// What `save_onnx` makes of a custom gradient. Its inputs are the arguments, the parameters that were captured, and
/// the results, which it passes on. The rule takes the arguments, the results, their gradients and the parameters.
Values with_rule(C c) {
  Values inputs = c.inputs();
  const auto arguments = c.get<int64_t>("arguments");
  const int64_t results = static_cast<int64_t>(c.output_count()), first_result = std::ssize(inputs) - results;
  require(arguments > 0 && arguments <= first_result, "it has too few inputs");
  for (Value& result : std::span(inputs).subspan(first_result)) result = stop_gradient(result);
  const auto rule = [&](const Backward& b) {
    Values all(b.inputs().begin(), b.inputs().begin() + arguments);
    for (int64_t k = 0; k < results; ++k) all.push_back(b.output(k));
    for (int64_t k = 0; k < results; ++k) all.push_back(b.dout(k));
    all.insert(all.end(), b.inputs().begin() + arguments, b.inputs().begin() + first_result);
    const Values parts = c.run(subgraph(c, "rule"), all);
    const auto& covered = c.get<Sizes>("covered");
    Gradients gradients(arguments);
    for (size_t k = 0; k < covered.size(); ++k) {
      require(k < parts.size() && covered[k] >= 0 && covered[k] < arguments, "its rule does not fit {}", covered);
      gradients[covered[k]] = parts[k];
    }
    return gradients;
  };
  const auto passed_on = [&](const Values& all) { return Values(all.begin() + first_result, all.end()); };
  return custom_gradient({inputs, nowhere}, passed_on, rule, {c.flag("linear")});
}

}  // namespace

void add_loops(Converters& table) {
  table.add("If", branch);
  table.add("Scan", scanned);
  table.add("Loop", counted_loop);
  table.add("weft.CustomGradient", with_rule);
}

}  // namespace weft::detail::onnx
