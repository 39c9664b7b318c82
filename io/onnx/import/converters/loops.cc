// Ops that own subgraphs.
#include <limits>

#include "weft/autograd/control/cond.h"
#include "weft/autograd/control/repeat.h"
#include "weft/autograd/control/scan.h"
#include "weft/autograd/custom_gradient.h"
#include "weft/autograd/trace.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/import/call.h"

namespace weft::detail::onnx {
namespace {

const GraphProto& subgraph(C c, std::string_view name) { return *c.get<std::shared_ptr<const GraphProto>>(name); }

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
  return followed_by(last, stacks);
}

Values branch(C c) {
  const GraphProto &yes = subgraph(c, "then_branch"), &no = subgraph(c, "else_branch");
  const Value condition = as_scalar(c[0]);
  if (const std::optional<Tensor> known = c.known(condition)) return c.run(known->item<bool>() ? yes : no, {});
  const auto tensors_of = [&](const GraphProto& body) {
    Values results = c.run(body, {});
    require(std::ranges::none_of(results, is_sequence), "a sequence depends on data");
    return results;
  };
  return cond(
      {condition, nowhere}, [&] { return tensors_of(yes); }, [&] { return tensors_of(no); });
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
    return c.run(body, followed_by(now, elements));
  });
  const std::span stacks = std::span(results).subspan(states.size());
  for (size_t k = 0; k < stacks.size(); ++k) {
    if (setting(c, "scan_output_directions", k, stacks.size()) != 0) stacks[k] = flip(stacks[k], {0});
    stacks[k] = moved_axis(stacks[k], 0, setting(c, "scan_output_axes", k, stacks.size()));
  }
  return results;
}

bool is_always_true(C c, V condition) {
  const std::optional<Tensor> known = c.known(as_scalar(condition));
  return known && known->item<bool>();
}

/// The trip count, if it is known before the run. Exporters write the largest int64 for none.
std::optional<Dim> known_trips(C c) {
  if (!c.has(0) || !c.knows(0)) return std::nullopt;
  const Dim count = one_size(c, 0);
  const bool is_endless = count.is_constant() && count.value() >= std::numeric_limits<int32_t>::max();
  return is_endless ? std::nullopt : std::optional(max(count, 0));
}

/// A `for` loop is a scan, and any other a `while_loop`. Without a first condition, ONNX ignores the body's.
Values repeated(C c) {
  const GraphProto& body = subgraph(c, "body");
  const Values states = c.inputs(2);
  require(body.outputs.size() > states.size(), "its body has too few outputs");
  const Value always = ones(c.graph(), {}, boolean);
  const auto step = [&](V number, const Values& now) { return c.run(body, followed_by({number, always}, now)); };
  const std::optional<Dim> trips = known_trips(c);
  if (trips && (!c.has(1) || is_always_true(c, c[1]))) {
    bool goes_on = true;
    Values results = looped(states, {arange(c.graph(), *trips)}, [&](const Values& now, const Values& number) {
      const Values next = step(number[0], now);
      goes_on = !c.has(1) || is_always_true(c, next[0]);
      return goes_on ? Values(next.begin() + 1, next.end()) : now;
    });
    if (goes_on) return results;
  }

  require(c.output_count() <= states.size(), "the length of its output {} depends on data", states.size());
  const auto goes_on = [&](const Values& now) {
    return c.has(0) && !trips ? now[1] && now[0] < as_scalar(c[0]) : now[1];
  };
  const auto advance = [&](const Values& now) {
    Values next = step(now[0], {now.begin() + 2, now.end()});
    next.resize(1 + states.size());
    next[0] = c.has(1) ? as_scalar(next[0]) : always;
    return followed_by({now[0] + 1}, next);
  };
  const Values first = followed_by({zeros(c.graph(), {}, i64), c.has(1) ? as_scalar(c[1]) : always}, states);
  const Values last = repeat_while({first, nowhere}, goes_on, advance, trips.value_or(c.options().max_steps),
                                   trips ? "" : "the import's max_steps is too small: it still goes on");
  return {last.begin() + 2, last.end()};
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
  table.add("Loop", repeated);
  table.add("weft.CustomGradient", with_rule);
}

}  // namespace weft::detail::onnx
