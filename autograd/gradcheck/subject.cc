#include "weft/autograd/gradcheck/subject.h"

#include <algorithm>
#include <cmath>

#include "weft/autograd/control/cond_op.h"
#include "weft/autograd/control/loop.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/core/graph/rewrite.h"
#include "weft/ops/create/rng.h"

namespace weft::detail {
namespace {

DType wide_dtype(DType dtype) { return is_complex(dtype) ? c128 : is_float(dtype) ? f64 : dtype; }

/// Numbers that every inexact dtype holds exactly, so that a subject and its widened twin get the same.
Tensor coarse_numbers(const Rng& rng, DType dtype, const Sizes& sizes) {
  if (!is_inexact(dtype)) return {dtype, sizes};
  Tensor numbers = rng.uniform(sizes, -1, 1, wide_dtype(dtype));
  for (double& number : reals_of(numbers)) number = std::round(number * 128) / 128 + std::copysign(0.5, number);
  return numbers.to(dtype);
}

Value add_input(Subject& subject, const std::string& name, const TensorType& type, const Tensor& value, bool varies) {
  Value input = subject.function.graph.input(name, type.dtype, type.shape, {nullptr, 0});
  if (varies && is_inexact(type.dtype)) subject.varied.push_back(subject.point.size());
  subject.function.inputs.push_back(Access::id(input));
  subject.point.push_back(value);
  subject.input_names.push_back(name);
  return input;
}

/// What is known of each output of each node, when a subject has run.
struct Trace {
  struct Output {
    Tensor value;
    bool varies = false;
    bool used = false;
  };

  Output& operator[](ValueId id) { return nodes[id.node][id.output]; }

  std::vector<std::vector<Output>> nodes;  ///< Empty for a node that is not needed.
};

Trace trace_of(const Subject& whole, const std::string& backend, const GradcheckOptions& options) {
  const GraphData& data = Access::data(whole.function.graph);
  const std::vector<bool> needed = reachable(data, whole.function.outputs, Follow::all_inputs);
  Trace trace{std::vector<std::vector<Trace::Output>>(needed.size())};
  Subject watched = whole;
  std::vector<ValueId>& all = watched.function.outputs = {};
  for (int32_t n = 0; n < std::ssize(needed); ++n) {
    if (needed[n]) trace.nodes[n].resize(data.nodes[n].outputs.size());
    for (int32_t k = 0; k < std::ssize(trace.nodes[n]); ++k) all.push_back({n, k});
  }
  const Tensors values = watched.compiled(backend, options)(whole.point);
  for (size_t k = 0; k < all.size(); ++k) trace[all[k]].value = values[k];

  for (const ValueId output : whole.function.outputs) trace[output].used = true;
  for (const size_t i : whole.varied) {
    if (needed[whole.function.inputs[i].node]) trace[whole.function.inputs[i]].varies = true;
  }
  for (const ValueId id : all) {
    const Node& node = data.nodes[id.node];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.inputs[i].present() || node.op.signature().input(i).role == InputRole::shape) continue;
      trace[node.inputs[i]].used = true;
      trace[id].varies |= trace[node.inputs[i]].varies && is_inexact(data.type(id).dtype);
    }
  }
  return trace;
}

/// A subject with no ops yet. The inputs of the whole come along, unused, to give named sizes their values.
Subject with_sizes_of(const Subject& whole) {
  Subject subject;
  const std::vector<TensorType> types = whole.function.types(whole.function.inputs);
  for (size_t i = 0; i < types.size(); ++i) {
    if (!is_constant(types[i].shape)) add_input(subject, whole.input_names[i], types[i], whole.point[i], false);
  }
  return subject;
}

Part part_of(const Subject& whole, int32_t index, Trace& trace) {
  const GraphData& data = Access::data(whole.function.graph);
  const Node& node = data.nodes[index];
  Part part{with_sizes_of(whole), {}, node, false};
  Values inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.inputs[i].present()) continue;
    const InputSpec& spec = node.op.signature().input(i);
    const Trace::Output& given = trace[node.inputs[i]];
    inputs[i] = add_input(part.subject, spec.name, data.type(node.inputs[i]), given.value, given.varies);
    part.has_constant_input |= given.varies && spec.role == InputRole::constant;
  }
  const InheritScope scope(part.subject.function.graph, node.origin);
  const Values outputs = add_resolved(part.subject.function.graph, node.op, inputs);
  for (int32_t k = 0; k < std::ssize(outputs); ++k) {
    if (!trace[{index, k}].used) continue;
    part.subject.function.outputs.push_back(Access::id(outputs[k]));
    part.subject.output_names.push_back(message("output {}", k));
    part.results.push_back(trace[{index, k}].value);
  }
  return part;
}

Tensor row_of(const Tensor& stack, int64_t place) {
  Tensor row(stack.dtype(), {stack.sizes().begin() + 1, stack.sizes().end()});
  std::ranges::copy(stack.bytes().subspan(place * row.bytes().size(), row.bytes().size()), row.bytes().begin());
  return row;
}

/// Steps from all along a loop, each at the values that it met.
std::vector<Subject> some_steps_of(const Subject& whole, int32_t index, Trace& trace) {
  constexpr int64_t most_steps = 16;
  const Node& node = Access::data(whole.function.graph).nodes[index];
  const Loop& loop = node.op.get<Loop>();
  const std::vector<TensorType> types = loop.body->types(loop.body->inputs);
  const int64_t length = loop.condition >= 0 ? trace.nodes[index][loop.counter].value.item<int64_t>()
                         : loop.steps >= 0   ? trace[node.inputs[loop.steps]].value.item<int64_t>()
                                             : trace.nodes[index].back().value.sizes().at(0);
  const int64_t count = std::min(length, most_steps);
  std::vector<Subject> steps;
  for (int64_t k = 0; k < count; ++k) {
    const int64_t done = k * length / count, place = loop.reverse ? length - 1 - done : done;
    Subject& step = steps.emplace_back(with_sizes_of(whole));
    Values arguments;
    for (int64_t i = 0; i < std::ssize(types); ++i) {
      const bool is_carried = i < loop.carried;
      const Trace::Output& given =
          is_carried ? trace.nodes[index][loop.body->outputs.size() + i] : trace[node.inputs[i]];
      const Tensor value = is_carried || loop.is_sliced(i) ? row_of(given.value, place) : given.value;
      arguments.push_back(add_input(step, "argument", types[i], value, given.varies));
    }
    step.function.outputs =
        ids_in(step.function.graph, loop.body->inlined(step.function.graph, arguments), "gradcheck");
  }
  return steps;
}

/// The bodies that a node has run, each at the values that it met.
std::vector<Subject> bodies_of(const Subject& whole, int32_t index, Trace& trace) {
  const GraphData& data = Access::data(whole.function.graph);
  const Node& node = data.nodes[index];
  if (node.op.get_if<Loop>() != nullptr) return some_steps_of(whole, index, trace);
  const auto* branches = node.op.get_if<Cond>();
  if (branches == nullptr) return {};
  Subject taken = with_sizes_of(whole);
  Values arguments;
  for (const ValueId id : std::span(node.inputs).subspan(1)) {
    arguments.push_back(add_input(taken, "argument", data.type(id), trace[id].value, trace[id].varies));
  }
  const Function& branch = trace[node.inputs[0]].value.item<bool>() ? *branches->then : *branches->otherwise;
  taken.function.outputs = ids_in(taken.function.graph, branch.inlined(taken.function.graph, arguments), "gradcheck");
  return {taken};
}

/// Whether the node passes a stack that is only partly written, and so cannot be compared or shaken.
bool has_partial_stacks(const Node& node, const std::vector<Trace::Output>& outputs) {
  const auto* loop = node.op.get_if<Loop>();
  return loop != nullptr && loop->decides() &&
         (loop->sliced > 0 || std::ranges::any_of(std::span(outputs).subspan(loop->carried), &Trace::Output::used));
}

}  // namespace

Subject Subject::widened() const {
  Subject wide = *this;
  wide.function = rewrite(function, {[](const Op& op) { return with_dtypes(op, wide_dtype); }});
  for (Tensor& tensor : wide.point) tensor = tensor.to(wide_dtype(tensor.dtype()));
  return wide;
}

Subject Subject::derivative(AutodiffMode mode, const Tensors& results, uint64_t seed) const {
  Subject next{rewrite(function), point, varied, input_names, {}};
  const Graph graph = next.function.graph;
  const Values of = values_of(graph, next.function.outputs);
  Values wrt, seeds, derivatives;
  for (const size_t i : varied) wrt.push_back(Access::value(graph, next.function.inputs[i]));

  const Rng rng(seed);
  const Location nowhere(nullptr, 0);
  if (mode == AutodiffMode::reverse) {
    for (size_t k = 0; k < of.size(); ++k) {
      seeds.push_back(add_input(next, message("seed({})", output_names[k]), of[k].type(),
                                coarse_numbers(rng, of[k].dtype(), results[k].sizes()), true));
    }
    for (const size_t i : varied) next.output_names.push_back(message("grad({})", input_names[i]));
    derivatives = grad({of, nowhere}, wrt, seeds);
  } else {
    for (size_t k = 0; k < wrt.size(); ++k) {
      seeds.push_back(add_input(next, message("tangent({})", input_names[varied[k]]), wrt[k].type(),
                                coarse_numbers(rng, wrt[k].dtype(), point[varied[k]].sizes()), true));
    }
    for (const std::string& name : output_names) next.output_names.push_back(message("jvp({})", name));
    derivatives = jvp(of, {wrt, nowhere}, seeds);
  }
  next.function.outputs = ids_in(graph, derivatives, "gradcheck");
  return next;
}

Program Subject::compiled(const std::string& backend, const GradcheckOptions& options) const {
  return compile(values_of(function.graph, function.inputs), values_of(function.graph, function.outputs),
                 {.backend = backend, .kernels = options.kernels});
}

std::vector<Part> parts_of(const Subject& whole, const std::string& backend, const GradcheckOptions& options) {
  Trace trace = trace_of(whole, backend, options);
  std::vector<Part> parts;
  for (int32_t n = 0; n < std::ssize(trace.nodes); ++n) {
    const bool is_used = std::ranges::any_of(trace.nodes[n], &Trace::Output::used);
    if (!is_used || is_source(Access::data(whole.function.graph).nodes[n])) continue;
    Part part = part_of(whole, n, trace);
    for (const Subject& body : bodies_of(whole, n, trace)) {
      for (Part& inner : parts_of(body, backend, options)) {
        part.has_constant_input |= inner.has_constant_input;
        parts.push_back(std::move(inner));
      }
    }
    if (!has_partial_stacks(part.node, trace.nodes[n])) parts.push_back(std::move(part));
  }
  return parts;
}

void blame(const Part& part, GradcheckResult& result) {
  const Origin& origin = part.node.origin;
  result.op = part.node.op.name();
  result.details += message("\n  the first op that fails alone is {}{}{}{}", result.op,
                            op_label(origin) != result.op ? ", for the " + op_label(origin) : "",
                            origin.scope ? "\n  in " + *origin.scope : "", at_line(origin.where));
}

std::span<double> reals_of(Tensor& tensor) {
  return {reinterpret_cast<double*>(tensor.bytes().data()), tensor.bytes().size() / sizeof(double)};
}

std::span<const double> reals_of(const Tensor& tensor) {
  return {reinterpret_cast<const double*>(tensor.bytes().data()), tensor.bytes().size() / sizeof(double)};
}

double largest(std::span<const double> numbers) {
  double found = 0;
  for (const double number : numbers) found = std::isfinite(number) ? std::max(found, std::abs(number)) : found;
  return found;
}

std::string place_text(const std::string& name, const Tensor& tensor, int64_t place) {
  Sizes index = tensor.sizes();
  int64_t rest = element_at(tensor, place);
  for (auto entry = index.rbegin(); entry != index.rend(); ++entry) rest /= std::exchange(*entry, rest % *entry);
  const std::string element = index.empty() ? name : name + text_of(index);
  return is_complex(tensor.dtype()) ? message("{}({})", place % 2 == 0 ? "real" : "imag", element) : element;
}

}  // namespace weft::detail
