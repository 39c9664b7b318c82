#include "weft/ops/operand.h"

#include <algorithm>
#include <optional>

#include "weft/core/graph/node.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/ops/literal.h"
#include "weft/ops/rules.h"

namespace weft {

// Defined here, so that users' programs need not compile the variant.
Operand::Operand() = default;
Operand::Operand(const Value& value, Location where) : content_(value), where_(where) {}
Operand::Operand(const Located& value) : Operand(value, value.where) {}
Operand::Operand(const Parameter& parameter, Location where) : content_(parameter), where_(where) {}
Operand::Operand(const Tensor& tensor, Location where) : content_(tensor), where_(where) {}
Operand::Operand(const Dim& size, Location where) : content_(size), where_(where) {}
Operand::Operand(const Scalar& number, Location where) : content_(number), where_(where) {}
Operand::Operand(const Operand& other) = default;
Operand& Operand::operator=(const Operand& other) = default;
Operand::~Operand() = default;

namespace {

using Content = std::variant<Value, Parameter, Tensor, Dim, Scalar>;

bool is_literal(const Content& operand) {
  return std::holds_alternative<Value>(operand) && detail::is_literal(std::get<Value>(operand));
}

/// The dtype of an operand that is present and is no size or number.
std::optional<DType> own_dtype(const Content& operand) {
  if (const auto* value = std::get_if<Value>(&operand); value != nullptr && value->defined()) return value->dtype();
  if (const auto* weight = std::get_if<Parameter>(&operand); weight != nullptr && weight->defined()) {
    return weight->type().dtype;
  }
  if (const auto* tensor = std::get_if<Tensor>(&operand)) return tensor->dtype();
  return std::nullopt;
}

/// Whether adopting the dtype might round the operand.
bool may_round(const Content& operand, DType dtype) {
  const auto rounds = [&](const Scalar& number) {
    return Tensor::full(dtype, {}, number).item<double>() != number.as<double>();
  };
  if (const auto* size = std::get_if<Dim>(&operand)) return !size->is_constant() || rounds(size->value());
  return std::holds_alternative<Scalar>(operand) ? rounds(std::get<Scalar>(operand)) : is_literal(operand);
}

/// The operand in the graph. A size, a number or a literal adopts the dtype.
Value as_value(const Graph& graph, const Op& op, const Content& operand, DType dtype) {
  const auto cases = detail::Overloaded{
      [&](const Value& value) {
        const bool adopts = is_literal(operand) && dtype != value.dtype() &&
                            (is_complex(value.dtype()) ? is_complex(dtype) : is_inexact(dtype));
        return adopts ? cast(value, dtype) : value;
      },
      [&](const Parameter& parameter) { return parameter.defined() ? graph.read(parameter) : Value(); },
      [&](const Tensor& tensor) { return graph.constant(tensor); },
      [&](const Dim& size) { return size_value(graph, size, dtype); },
      [&](const Scalar& number) {
        if (!detail::holds(dtype, number)) {
          fail("{}: {} cannot hold the number {}{}", op.name(), dtype, number,
               detail::at_line(detail::Access::data(graph).ambient.where));
        }
        return graph.constant(Tensor::full(dtype, {}, number));
      }};
  return std::visit(cases, operand);
}

/// A node that only holds its inputs, and is never computed.
struct Operands {
  static constexpr auto signature = "operands(values...) -> y";
  static constexpr OpTraits traits{.exact = true};
  TensorType infer(const InputTypes& inputs) const { return *inputs[0]; }
};

}  // namespace

Values detail::operand_values(std::initializer_list<Operand> operands) {
  const Value holder = apply_to_operands(Operands(), operands);
  return values_of(holder.graph(), producer(holder).inputs);
}

Value apply_to_operands(const Op& op, std::initializer_list<Operand> operands) {
  const auto is_index = [&](const Operand& operand) {
    return op.signature().input(&operand - operands.begin()).role == detail::InputRole::index;
  };
  std::optional<Graph> graph;
  std::optional<DType> given;
  DType by_default = i64;
  for (const Operand& operand : operands) {
    const auto* value = std::get_if<Value>(&operand.content_);
    if (!graph && value != nullptr && value->defined()) graph = value->graph();
    if (given || is_index(operand)) continue;
    if (const auto* number = std::get_if<Scalar>(&operand.content_)) {
      by_default = std::max(by_default, number->dtype() == i64 ? i64 : number->dtype() == f64 ? f32 : c64);
    } else if (is_literal(operand.content_)) {
      by_default = std::max(by_default, value->dtype());
    } else {
      given = own_dtype(operand.content_);
    }
  }
  const Location where = operands.size() > 0 ? operands.begin()->where_ : Location(nullptr, 0);
  if (!graph) {
    fail("{}: one operand must be a Value; Graph::read and Graph::constant make one{}", op.name(),
         detail::at_line(where));
  }

  const CallerScope caller(*graph, where);
  const DType common = given.value_or(by_default);
  const auto computed_in = [&](DType dtype) {
    Values inputs;
    for (const Operand& operand : operands) {
      const Value input = as_value(*graph, op, operand.content_, is_index(operand) ? i64 : dtype);
      inputs.push_back(dtype != common && input.defined() && input.dtype() == common ? cast(input, dtype) : input);
    }
    return apply_all(*graph, op, inputs)[0];
  };
  const OpTraits& traits = op.signature().traits;
  const bool widens = is_half(common) && !traits.exact &&
                      std::ranges::any_of(operands, [&](const Operand& x) { return may_round(x.content_, common); });
  Value result = computed_in(widens ? f32 : common);
  if (widens && result.dtype() == f32) return cast(result, common);
  if (given || !traits.elementwise || !is_inexact(common) || !is_inexact(result.dtype())) return result;
  return detail::as_literal(result, computed_in(common == f32 ? f64 : c128));
}

}  // namespace weft
