#include "weft/io/onnx/import/known_values.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/backends/compile.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/private_ops.h"

namespace weft::detail::onnx {
namespace {

using Elements = KnownValues::Elements;
using Unknown = KnownValues::Unknown;
using Fractions = std::vector<Fraction>;
using F = const Fraction&;

constexpr int64_t max_known_elements = 1 << 16;
constexpr int64_t max_denominator = 1024;

Dim is_positive(const Dim& dim) { return min(max(dim, 0), 1); }
int64_t common(F a, F b) { return (Dim(a.denominator) * b.denominator).value(); }
Fraction times(F a, F b) { return {a.numerator * b.numerator, common(a, b)}; }
Fraction plus(F a, F b) { return {a.numerator * b.denominator + b.numerator * a.denominator, common(a, b)}; }
Fraction negated(F a) { return {-a.numerator, a.denominator}; }
Fraction minus(F a, F b) { return plus(a, negated(b)); }
Fraction floored(F a) { return {a.numerator / a.denominator}; }
Fraction larger(F a, F b) { return {max(a.numerator * b.denominator, b.numerator * a.denominator), common(a, b)}; }
Fraction smaller(F a, F b) { return {min(a.numerator * b.denominator, b.numerator * a.denominator), common(a, b)}; }
Fraction is_less(F a, F b) { return {is_positive(minus(b, a).numerator)}; }
Fraction differs(F a, F b) { return plus(is_less(a, b), is_less(b, a)); }
Fraction opposite(F flag) { return minus({1}, flag); }
Fraction chosen(F flag, F a, F b) { return plus(times(flag, a), times(opposite(flag), b)); }
Fraction truncated(F a) { return plus(floored(larger(a, {0})), negated(floored(larger(negated(a), {0})))); }

Fraction divided(F a, F b) {
  const int64_t divisor = b.numerator.value();
  require(divisor != 0, "a size is divided by zero");
  return times(a, {Dim(b.denominator) * (divisor < 0 ? -1 : 1), max(b.numerator, -b.numerator).value()});
}

/// One element of an elementwise op's result. Bools are 0 and 1.
std::optional<Fraction> element_of(const Node& node, const Fractions& x) {
  using Rule = Fraction (*)(const Fractions&);
  using X = const Fractions&;
  static const std::map<std::string, Rule> rules{
      {"add", [](X x) { return plus(x[0], x[1]); }},
      {"subtract", [](X x) { return minus(x[0], x[1]); }},
      {"multiply", [](X x) { return times(x[0], x[1]); }},
      {"divide", [](X x) { return divided(x[0], x[1]); }},
      {"floor_divide", [](X x) { return Fraction{x[0].numerator / x[1].numerator}; }},
      {"remainder",
       [](X x) {
         const Dim quotient = x[0].numerator * x[1].denominator / (x[1].numerator * x[0].denominator);
         return minus(x[0], times({quotient}, x[1]));
       }},
      {"maximum", [](X x) { return larger(x[0], x[1]); }},
      {"minimum", [](X x) { return smaller(x[0], x[1]); }},
      {"neg", [](X x) { return negated(x[0]); }},
      {"abs", [](X x) { return larger(x[0], negated(x[0])); }},
      {"floor", [](X x) { return floored(x[0]); }},
      {"ceil", [](X x) { return negated(floored(negated(x[0]))); }},
      {"less", [](X x) { return is_less(x[0], x[1]); }},
      {"greater", [](X x) { return is_less(x[1], x[0]); }},
      {"less_equal", [](X x) { return opposite(is_less(x[1], x[0])); }},
      {"greater_equal", [](X x) { return opposite(is_less(x[0], x[1])); }},
      {"not_equal", [](X x) { return differs(x[0], x[1]); }},
      {"equal", [](X x) { return opposite(differs(x[0], x[1])); }},
      {"logical_not", [](X x) { return opposite(x[0]); }},
      {"logical_and", [](X x) { return times(x[0], x[1]); }},
      {"logical_or", [](X x) { return chosen(x[0], {1}, x[1]); }},
      {"where", [](X x) { return chosen(x[0], x[1], x[2]); }}};
  if (const auto rule = rules.find(node.op.name()); rule != rules.end()) return rule->second(x);
  if (node.op.name() != "cast") return std::nullopt;
  const DType dtype = node.outputs[0].dtype;
  if (dtype == boolean) return differs(x[0], {0});
  if (size_of(dtype) < 4) return std::nullopt;
  return is_integer(dtype) && x[0].denominator != 1 ? truncated(x[0]) : x[0];
}

Fractions fractions_in(const Elements& elements) {
  const auto* tensor = std::get_if<Tensor>(&elements);
  if (tensor == nullptr) return std::get<Fractions>(elements);
  Fractions fractions;
  for (int64_t i = 0; i < tensor->count(); ++i) {
    const Scalar number = tensor->at(i);
    const auto near = is_inexact(tensor->dtype()) ? fraction_near(number.as<double>()) : Fraction{number.as<int64_t>()};
    require(near.has_value(), "a size meets the number {}, which is no simple fraction", number);
    fractions.push_back(*near);
  }
  return fractions;
}

/// A tensor, where no named size is left.
Elements settled(Fractions fractions, const TensorType& type) {
  Tensor tensor(type.dtype, sizes_of(type.shape));
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto& [numerator, denominator] = fractions[i];
    if (!numerator.is_constant()) return fractions;
    tensor.set(i, denominator == 1 ? Scalar(numerator.value())
                                   : Scalar(static_cast<double>(numerator.value()) / static_cast<double>(denominator)));
  }
  return tensor;
}

std::vector<Tensor> computed(const Op& op, const std::vector<std::optional<Tensor>>& inputs) {
  const Graph graph;
  Values constants;
  for (const auto& input : inputs) constants.push_back(input ? graph.constant(*input, nowhere) : Value());
  return compile({}, add_resolved(graph, op, constants), {.backend = Backend::cpu, .threads = 1})();
}

/// An op that only moves elements runs on their positions in a table.
std::vector<Elements> moved(const Node& node, const std::vector<const Elements*>& inputs, const GraphData& data) {
  Fractions table{{0}};
  std::vector<std::optional<Tensor>> positions;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.op.signature().input(i).role == InputRole::index) {
      require(std::holds_alternative<Tensor>(*inputs[i]), "a named size is an index of {}", node.op.name());
      positions.emplace_back(std::get<Tensor>(*inputs[i]));
      continue;
    }
    Tensor ids(i64, sizes_of(data.type(node.inputs[i]).shape));
    std::iota(ids.data<int64_t>().begin(), ids.data<int64_t>().end(), std::ssize(table));
    std::ranges::copy(fractions_in(*inputs[i]), std::back_inserter(table));
    positions.emplace_back(ids);
  }
  std::vector<Elements> results;
  for (const Tensor& ids : computed(node.op, positions)) {
    Fractions picked;
    for (const int64_t id : ids.data<int64_t>()) picked.push_back(table[id]);
    results.push_back(settled(picked, node.outputs[results.size()]));
  }
  return results;
}

/// The result of an elementwise op, or of a reduction to one number.
Fractions calculated(const Node& node, const std::vector<const Elements*>& inputs) {
  const std::string& name = node.op.name();
  const int64_t count = node.outputs[0].count().value();
  std::vector<Fractions> operands;
  operands.reserve(inputs.size());
  for (const Elements* input : inputs) operands.push_back(input != nullptr ? fractions_in(*input) : Fractions());
  if ((name == "prod" || name == "sum") && count == 1) {
    const Fractions& all = operands[0];
    return {std::accumulate(all.begin(), all.end(), Fraction{name == "prod" ? 1 : 0}, name == "prod" ? times : plus)};
  }
  Fractions results;
  for (int64_t i = 0; i < count; ++i) {
    Fractions x;
    for (const Fractions& operand : operands) {
      if (operand.size() == 1 || std::ssize(operand) == count) x.push_back(operand[i % operand.size()]);
    }
    const std::optional<Fraction> result = x.size() == operands.size() ? element_of(node, x) : std::nullopt;
    require(result.has_value(), "named sizes pass through {}", name);
    results.push_back(*result);
  }
  return results;
}

}  // namespace

std::optional<Fraction> fraction_near(double number) {
  if (!(std::abs(number) < 0x1p48)) return std::nullopt;
  for (int64_t denominator = 1; denominator <= max_denominator; ++denominator) {
    const double numerator = std::round(number * static_cast<double>(denominator));
    if (static_cast<float>(numerator / static_cast<double>(denominator)) == static_cast<float>(number)) {
      return Fraction{static_cast<int64_t>(numerator), denominator};
    }
  }
  return std::nullopt;
}

const Elements& KnownValues::operator[](const Value& value) {
  const GraphData& data = Access::data(value);
  for (std::vector<int32_t> pending{Access::id(value).node}; !pending.empty();) {
    const int32_t index = pending.back();
    const Node& node = data.nodes[index];
    const auto missing =
        std::ranges::find_if(node.inputs, [&](ValueId id) { return id.present() && !nodes_.contains(id.node); });
    if (missing != node.inputs.end()) {
      pending.push_back(missing->node);
      continue;
    }
    pending.pop_back();
    try {
      if (!nodes_.contains(index)) nodes_.emplace(index, results_of(node, data));
    } catch (const Error& error) {
      nodes_.emplace(index, std::vector<Elements>(node.outputs.size(), Unknown{error.what()}));
    }
  }
  return nodes_.at(Access::id(value).node)[Access::id(value).output];
}

std::vector<Elements> KnownValues::results_of(const Node& node, const GraphData& data) const {
  if (const auto* input = node.op.get_if<InputOp>()) {
    fail("it depends on the input \"{}\", which can be bound to a constant", input->name);
  }
  if (const auto* read = node.op.get_if<ReadOp>()) fail("it depends on the parameter \"{}\"", read->parameter.name());

  std::vector<const Elements*> inputs;
  std::vector<std::optional<Tensor>> tensors;
  for (const ValueId id : node.inputs) {
    const Elements* input = inputs.emplace_back(id.present() ? &nodes_.at(id.node)[id.output] : nullptr);
    if (const auto* unknown = std::get_if<Unknown>(input)) throw Error(unknown->reason);
    if (input == nullptr) tensors.emplace_back();
    if (const auto* tensor = std::get_if<Tensor>(input)) tensors.emplace_back(*tensor);
  }
  for (const TensorType& type : node.outputs) {
    require(is_constant(type.shape) && type.count().value() <= max_known_elements,
            "it depends on {}, which is not a list of at most {} numbers", type, max_known_elements);
  }

  if (const auto* constant = node.op.get_if<ConstantOp>()) return {constant->value};
  if (node.op.name() == "size_value") return {settled({{attribute_of<Dim>(node.op, "size")}}, node.outputs[0])};
  if (tensors.size() == inputs.size()) {
    const std::vector<Tensor> results = computed(node.op, tensors);
    return {results.begin(), results.end()};
  }
  const OpTraits& traits = node.op.signature().traits;
  if (traits.exact && !traits.elementwise) return moved(node, inputs, data);
  return {settled(calculated(node, inputs), node.outputs[0])};
}

}  // namespace weft::detail::onnx
