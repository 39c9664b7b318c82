#include "weft/autograd/control/scan.h"

#include <algorithm>

#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/pullback.h"
#include "weft/autograd/trace.h"
#include "weft/ops/builtin.h"
#include "weft/ops/checks.h"
#include "weft/ops/ops.h"
#include "weft/ops/rules.h"

namespace weft {
namespace detail {
namespace {

/// Within a quarter of the square root, by one step of Heron's method from the best power of 4.
Dim rough_root(const Dim& n) {
  Dim root = 1 + n / 2;
  for (int64_t guess = 4; guess <= 1 << 16; guess *= 4) root = min(root, (guess + n / guess) / 2);
  return root;
}

/// Like `apply_scan`, as a loop over blocks of steps and a loop over the steps that are left. The gradient then keeps
/// the carried values of each block's first step, and of the steps of one block.
Values apply_in_blocks(Scan scan, Values inputs, const Origin& origin) {
  // A length that turns out negative is all left over, so that the error shows it.
  const Dim steps = max(scan.length, 0), block = rough_root(steps), blocks = steps / block;
  const Dim left = scan.length - blocks * block;
  const Shape sections = scan.reverse ? Shape{left, blocks * block} : Shape{blocks * block, left};
  const size_t of_blocks = scan.reverse ? 1 : 0;

  ScanBuilder builder(inputs[0].graph());
  Values arguments;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    if (scan.is_sliced(i)) {
      const InheritScope scope(inputs[i].graph(), origin);
      const Values parts = split(inputs[i], sections);
      const Shape shape = joined({blocks, block}, sub_shape(inputs[i].shape(), 1, inputs[i].rank()));
      arguments.push_back(builder.slice(reshape(parts[of_blocks], shape)));
      inputs[i] = parts[1 - of_blocks];
    } else {
      arguments.push_back(i < scan.carried ? builder.carry(inputs[i]) : builder.capture(inputs[i]));
    }
  }
  scan.length = block;
  const Values most = apply_scan(builder.op(apply_scan(scan, arguments), blocks, scan.reverse), builder.inputs());

  scan.length = left;
  std::copy_n(most.begin(), scan.carried, inputs.begin());
  Values outputs = apply_scan(scan, inputs);
  for (size_t k = scan.carried; k < outputs.size(); ++k) {
    const Value flat = flatten(most[k], 0, 1);
    outputs[k] = concat(scan.reverse ? Values{outputs[k], flat} : Values{flat, outputs[k]});
  }
  return outputs;
}

Dim length_of(const Values& inputs, const ScanOptions& options, Location where) {
  for (const Value& input : inputs) {
    require(input.rank() > 0, "scan: an input needs an axis of steps, but is {}{}", input.type(), at_line(where));
  }
  require(options.length || !inputs.empty(), "scan: without inputs it needs a length{}", at_line(where));
  return options.length ? *options.length : inputs[0].dim(0);
}

/// The inputs that lie on a path from an input whose gradient is wanted to an output that has a gradient. Leaving out
/// the others spares their rules, which may be missing or may make NaN of a zero.
std::vector<bool> inputs_on_path(const Scan& scan, const Backward& b) {
  std::vector<std::vector<bool>> behind;
  std::vector<bool> seeded, active, on_path(b.inputs().size());
  for (const ValueId result : scan.results()) {
    seeded.push_back(b.dout(behind.size()).defined());
    behind.push_back(inputs_behind(*scan.body, {result}));
  }
  for (size_t i = 0; i < on_path.size(); ++i) active.push_back(b.wants(i));

  // Both spread through the carried values, from step to step.
  for (bool grown = true; std::exchange(grown, false);) {
    for (int64_t k = 0; k < std::ssize(seeded); ++k) {
      for (int64_t i = 0; i < std::ssize(active); ++i) {
        if (!behind[k][i]) continue;
        if (k < scan.carried && active[i] && !active[k]) active[k] = grown = true;
        if (i < scan.carried && seeded[k] && !seeded[i]) seeded[i] = grown = true;
        on_path[i] = on_path[i] || (seeded[k] && active[i]);
      }
    }
  }
  for (int64_t k = 0; k < scan.carried; ++k) on_path[k] = seeded[k] && active[k];
  return on_path;
}

/// The forward node's inputs as the backward loop sees them, with each step's carried values from their stacks.
Values forward_arguments(const Scan& scan, const Backward& b, ScanBuilder& builder) {
  Values arguments;
  for (int64_t i = 0; i < std::ssize(b.inputs()); ++i) {
    arguments.push_back(i < scan.carried    ? builder.slice(b.output(scan.body->outputs.size() + i))
                        : scan.is_sliced(i) ? builder.slice(b.input(i))
                                            : builder.capture(b.input(i)));
  }
  return arguments;
}

/// The gradient of each of one step's results. Those of carried values are carried backward.
Values step_seeds(const Scan& scan, const Backward& b, const std::vector<bool>& on_path, const Values& results,
                  ScanBuilder& builder) {
  Values seeds(results.size());
  for (int64_t k = 0; k < std::ssize(results); ++k) {
    const Value& dout = b.dout(k);
    if (k < scan.carried && on_path[k]) seeds[k] = builder.carry(dout.defined() ? dout : zeros_like(b.output(k)));
    if (k >= scan.carried && dout.defined()) seeds[k] = builder.slice(dout);
    if (seeds[k].defined()) seeds[k] = reshaped(seeds[k], results[k].shape());
  }
  return seeds;
}

}  // namespace

Values Scan::decompose(const Values& inputs) const {
  if (length != 0 || !problem.empty()) return {};
  const Graph graph = inputs[0].graph();
  const std::vector<TensorType> types = body->types(results());
  Values outputs(inputs.begin(), inputs.begin() + carried);
  for (size_t k = carried; k < types.size(); ++k) {
    outputs.push_back(zeros(graph, joined({0}, types[k].shape), types[k].dtype));
  }
  return outputs;
}

Gradients Scan::gradient(const Backward& b) const {
  const Graph graph = b.input().graph();
  const std::vector<bool> on_path = inputs_on_path(*this, b);
  ScanBuilder builder(graph);
  const Values arguments = forward_arguments(*this, b, builder);
  Values results = body->inlined(builder.body(), arguments);
  results.insert(results.end(), arguments.begin(), arguments.begin() + carried);

  // In the order of the backward loop's outputs: the carried inputs, the captured ones, and the sliced ones.
  Sizes positions = axis_range(0, std::ssize(arguments));
  std::erase_if(positions, [&](int64_t i) { return !on_path[i]; });
  std::stable_partition(positions.begin(), positions.end(), [&](int64_t i) { return !is_sliced(i); });
  Values wrt;
  for (const int64_t i : positions) wrt.push_back(arguments[i]);
  Values parts = backward_pass(results, wrt, step_seeds(*this, b, on_path, results, builder), purpose_of(b));
  for (size_t k = 0; k < parts.size(); ++k) {
    if (!parts[k].defined()) parts[k] = zeros_like(wrt[k]);
    if (positions[k] < carried + sliced) continue;
    const DType dtype = is_half(wrt[k].dtype()) ? f32 : wrt[k].dtype();
    parts[k] = builder.carry(zeros(graph, wrt[k].shape(), dtype)) + cast(parts[k], dtype);
  }

  Gradients gradients(arguments.size());
  if (!parts.empty()) {
    const Value taken = condition >= 0 ? b.output(counter) : steps >= 0 ? b.input(steps) : Value();
    const Value inner_taken = taken.defined() ? builder.capture(taken) : Value();
    Scan backward = builder.op(parts, length, !reverse);
    backward.counter = builder.position_of(counter >= 0 ? arguments[counter] : Value());
    backward.steps = builder.position_of(inner_taken);
    backward.maps = maps;
    const Values outputs = apply_scan(backward, builder.inputs());
    for (size_t k = 0; k < outputs.size(); ++k) gradients[positions[k]] = cast(outputs[k], wrt[k].dtype());
  }
  return gradients;
}

ScanBuilder::ScanBuilder(const Graph& outer) : body_(graph_inside(outer)) {}

Value ScanBuilder::add(Group& group, const Value& outer, const TensorType& type) {
  // What enters the body has passed the trap for NaN already, or is a constant that need not.
  const InheritScope scope(body_, {.intermediate = true});
  group.outer.push_back(outer);
  return group.inner.emplace_back(body_.input("argument", type.dtype, type.shape, {nullptr, 0}));
}

TensorType slice_type(const TensorType& stack) { return {stack.dtype, sub_shape(stack.shape, 1, stack.rank())}; }

Value ScanBuilder::slice(const Value& stack) { return add(sliced_, stack, slice_type(stack.type())); }

Values ScanBuilder::all(Values Group::*side) const {
  return followed_by(followed_by(carried_.*side, sliced_.*side), captured_.*side);
}

Values ScanBuilder::inputs() const { return all(&Group::outer); }

Scan ScanBuilder::op(const Values& results, const Dim& length, bool reverse) const {
  const Function function{body_, ids_in(body_, all(&Group::inner), "scan"), ids_in(body_, results, "scan")};
  Scan scan;
  scan.body = std::make_shared<const Function>(function);
  scan.length = length;
  scan.carried = std::ssize(carried_.inner);
  scan.sliced = std::ssize(sliced_.inner);
  scan.reverse = reverse;
  return scan;
}

int64_t ScanBuilder::position_of(const Value& argument) const {
  if (!argument.defined()) return -1;
  const std::vector<ValueId> inputs = ids_in(body_, all(&Group::inner), "scan");
  return std::ranges::find(inputs, Access::id(argument)) - inputs.begin();
}

bool is_partial_stack(const Value& x) {
  const auto* loop = producer(x).op.get_if<Loop>();
  return loop != nullptr && loop->decides() && Access::id(x).output >= loop->carried;
}

Value added_gradients(const Value& a, const Value& b) {
  if (a.rank() == 0 || !is_partial_stack(a) || !is_partial_stack(b)) return a + b;
  const Loop& loop = producer(a).op.get<Loop>();
  if (loop.steps < 0) return a + b;
  ScanBuilder builder(a.graph());
  const Value first = builder.slice(a), second = builder.slice(b), taken = builder.capture(input_of(a, loop.steps));
  Scan scan = builder.op({first + second}, loop.length, false);
  scan.steps = builder.position_of(taken);
  return apply_scan(scan, builder.inputs())[0];
}

Values apply_scan(const Scan& scan, const Values& inputs) {
  Values outputs = apply_all(scan, inputs);
  outputs.resize(scan.body->outputs.size());
  return outputs;
}

}  // namespace detail

ScanResult scan(const ValueList& initial, const ValueList& inputs, const ScanBody& body, const ScanOptions& options,
                Location where) {
  const Values given = detail::followed_by(initial, inputs);
  require(!given.empty() && body != nullptr, "scan: it needs a state or an input, and a body{}",
          detail::at_line(where));
  const Graph graph = given[0].graph();
  detail::ids_in(graph, given, "scan");
  const Dim length = detail::length_of(inputs, options, where);

  // The last carried value counts the steps.
  const int64_t counter = std::ssize(initial);
  Values operands = detail::followed_by(initial, {size_value(graph, options.reverse ? length - 1 : 0, i64, where)});
  std::vector<TensorType> types = detail::types_of(operands);
  for (const Value& input : inputs) types.push_back(detail::slice_type(input.type()));
  const auto step = [&](const Values& arguments) {
    const detail::FreshDraws draws(arguments[counter]);
    ScanResult next =
        body({arguments.begin(), arguments.begin() + counter}, {arguments.begin() + counter + 1, arguments.end()});
    require(std::ssize(next.state) == counter, "scan: the state has {} values, but the body returns {}{}", counter,
            next.state.size(), detail::at_line(where));
    next.state.push_back(arguments[counter] + (options.reverse ? -1 : 1));
    return detail::followed_by(next.state, next.outputs);
  };
  const detail::Closure closure = detail::trace(graph, types, step, {"scan", where, true});
  operands = closure.operands(detail::followed_by(operands, inputs));
  detail::Scan op;
  op.body = std::make_shared<const detail::Function>(closure.function);
  op.length = length;
  op.carried = counter + 1;
  op.sliced = std::ssize(inputs);
  op.reverse = options.reverse;
  op.counter = counter;

  const CallerScope caller(graph, where);
  Values outputs = apply_scan(op, operands);
  // The plain loop has checked the inputs, so errors speak of what the user wrote.
  if (options.recompute) outputs = detail::apply_in_blocks(op, operands, detail::producer(outputs[0]).origin);
  return {{outputs.begin(), outputs.begin() + counter}, {outputs.begin() + counter + 1, outputs.end()}};
}

}  // namespace weft
