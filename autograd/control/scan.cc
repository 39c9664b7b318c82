#include "weft/autograd/control/scan.h"

#include <algorithm>

#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/trace.h"
#include "weft/ops/checks.h"
#include "weft/ops/ops.h"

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

}  // namespace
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
