#include "weft/io/onnx/import/known_values.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/backends/compile.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/ops/builtin.h"
#include "weft/ops/create/constants_op.h"
#include "weft/ops/elementwise/cast_op.h"

namespace weft::detail::onnx {
namespace {

using Elements = KnownValues::Elements;
using Unknown = KnownValues::Unknown;
using Numbers = std::vector<SizeNumber>;

constexpr int64_t max_known_elements = 1 << 16;

SizeArithmetic arithmetic_of(DType dtype) { return {dtype == f64 ? 53 : dtype == f32 ? 24 : 0}; }

/// One element of an elementwise op's result, from those of its inputs. Bools are 0 and 1.
std::optional<SizeNumber> element_of(const Node& node, DType operands, const Numbers& x) {
  using A = const SizeArithmetic&;
  using X = const Numbers&;
  using N = SizeNumber;
  static const std::map<std::string, N (*)(A, X)> rules{
      {"add", [](A a, X x) { return a.sum(x[0], x[1]); }},
      {"subtract", [](A a, X x) { return a.sum(x[0], -x[1]); }},
      {"multiply", [](A a, X x) { return a.product(x[0], x[1]); }},
      {"divide", [](A a, X x) { return a.quotient(x[0], x[1]); }},
      {"floor_divide", [](A, X x) { return N{x[0].mantissa / x[1].mantissa}; }},
      {"remainder",
       [](A a, X x) {
         require(a.digits == 0, "named sizes pass through a remainder of floats");
         return N{x[0].mantissa - x[0].mantissa / x[1].mantissa * x[1].mantissa};
       }},
      {"maximum", [](A a, X x) { return a.larger(x[0], x[1]); }},
      {"minimum", [](A a, X x) { return -a.larger(-x[0], -x[1]); }},
      {"neg", [](A, X x) { return -x[0]; }},
      {"abs", [](A a, X x) { return a.larger(x[0], -x[0]); }},
      {"floor", [](A, X x) { return N{x[0].floor()}; }},
      {"ceil", [](A, X x) { return N{-(-x[0]).floor()}; }},
      {"round", [](A, X x) { return N{x[0].round()}; }},
      {"less", [](A a, X x) { return N{a.is_less(x[0], x[1])}; }},
      {"greater", [](A a, X x) { return N{a.is_less(x[1], x[0])}; }},
      {"less_equal", [](A a, X x) { return N{1 - a.is_less(x[1], x[0])}; }},
      {"greater_equal", [](A a, X x) { return N{1 - a.is_less(x[0], x[1])}; }},
      {"not_equal", [](A a, X x) { return N{a.is_less(x[0], x[1]) + a.is_less(x[1], x[0])}; }},
      {"equal", [](A a, X x) { return N{1 - a.is_less(x[0], x[1]) - a.is_less(x[1], x[0])}; }},
      {"logical_not", [](A, X x) { return N{1 - x[0].mantissa}; }},
      {"logical_and", [](A, X x) { return N{x[0].mantissa * x[1].mantissa}; }},
      {"logical_or", [](A, X x) { return chosen(x[0].mantissa, {1}, x[1]); }},
      {"where", [](A, X x) { return chosen(x[0].mantissa, x[1], x[2]); }}};
  const SizeArithmetic from = arithmetic_of(operands);
  if (const auto rule = rules.find(node.op.name()); rule != rules.end()) return rule->second(from, x);
  if (node.op.get_if<Cast>() == nullptr) return std::nullopt;
  const DType dtype = node.outputs[0].dtype;
  if (dtype == boolean) return N{from.is_less(x[0], {0}) + from.is_less({0}, x[0])};
  if (size_of(dtype) < 4 || is_complex(dtype)) return std::nullopt;
  if (is_float(dtype)) return dtype == f64 ? x[0] : arithmetic_of(dtype).converted(x[0]);
  const auto& [mantissa, exponent] = x[0];
  return exponent == 0 ? x[0] : N{N{max(mantissa, 0), exponent}.floor() - N{max(-mantissa, 0), exponent}.floor()};
}

Numbers numbers_in(const Elements& elements) {
  const auto* tensor = std::get_if<Tensor>(&elements);
  if (tensor == nullptr) return std::get<Numbers>(elements);
  Numbers numbers;
  for (int64_t i = 0; i < tensor->count(); ++i) {
    const Scalar number = tensor->at(i);
    numbers.push_back(is_inexact(tensor->dtype()) ? SizeNumber::of(number.as<double>())
                                                  : SizeNumber{number.as<int64_t>()});
  }
  return numbers;
}

/// A tensor, where no named size is left.
Elements settled(Numbers numbers, const TensorType& type) {
  Tensor tensor(type.dtype, sizes_of(type.shape));
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto& [mantissa, exponent] = numbers[i];
    if (!mantissa.is_constant() || !exponent.is_constant()) return numbers;
    tensor.set(i, exponent == 0 ? Scalar(mantissa.value()) : Scalar(std::scalbln(mantissa.value(), exponent.value())));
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
  Numbers table{{0}};
  std::vector<std::optional<Tensor>> positions;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.op.signature().input(i).role == InputRole::index) {
      require(std::holds_alternative<Tensor>(*inputs[i]), "a named size is an index of {}", node.op.name());
      positions.emplace_back(std::get<Tensor>(*inputs[i]));
      continue;
    }
    Tensor ids(i64, sizes_of(data.type(node.inputs[i]).shape));
    std::iota(ids.data<int64_t>().begin(), ids.data<int64_t>().end(), std::ssize(table));
    std::ranges::copy(numbers_in(*inputs[i]), std::back_inserter(table));
    positions.emplace_back(ids);
  }
  std::vector<Elements> results;
  for (const Tensor& ids : computed(node.op, positions)) {
    Numbers picked;
    for (const int64_t id : ids.data<int64_t>()) picked.push_back(table[id]);
    results.push_back(settled(picked, node.outputs[results.size()]));
  }
  return results;
}

/// The result of an elementwise op, or of a reduction to one number.
Numbers calculated(const Node& node, const std::vector<const Elements*>& inputs, DType dtype) {
  const std::string& name = node.op.name();
  const int64_t count = node.outputs[0].count().value();
  std::vector<Numbers> operands;
  operands.reserve(inputs.size());
  for (const Elements* input : inputs) operands.push_back(input != nullptr ? numbers_in(*input) : Numbers());
  if ((name == "prod" || name == "sum") && count == 1) {
    const auto combine = name == "prod" ? &SizeArithmetic::product : &SizeArithmetic::sum;
    return {std::accumulate(operands[0].begin() + 1, operands[0].end(), operands[0][0],
                            std::bind_front(combine, arithmetic_of(dtype)))};
  }
  Numbers results;
  for (int64_t i = 0; i < count; ++i) {
    Numbers x;
    for (const Numbers& operand : operands) {
      if (operand.size() == 1 || std::ssize(operand) == count) x.push_back(operand[i % operand.size()]);
    }
    const std::optional<SizeNumber> result = x.size() == operands.size() ? element_of(node, dtype, x) : std::nullopt;
    require(result.has_value(), "named sizes pass through {}", name);
    results.push_back(*result);
  }
  return results;
}

}  // namespace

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
  if (const auto* size = node.op.get_if<SizeValue>()) return {settled({{size->size}}, node.outputs[0])};
  if (tensors.size() == inputs.size()) {
    const std::vector<Tensor> results = computed(node.op, tensors);
    return {results.begin(), results.end()};
  }
  const OpTraits& traits = node.op.signature().traits;
  if (traits.exact && !traits.elementwise) return moved(node, inputs, data);
  return {settled(calculated(node, inputs, data.type(node.inputs[0]).dtype), node.outputs[0])};
}

}  // namespace weft::detail::onnx
