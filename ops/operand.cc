#include "weft/ops/operand.h"

#include <optional>

#include "weft/core/graph/node.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/ops/create/constants.h"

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

Value apply_to_operands(const Op& op, std::initializer_list<Operand> operands) {
  std::optional<Graph> graph;
  std::optional<DType> dtype;
  DType number_dtype = i64;
  size_t position = 0;
  for (const Operand& operand : operands) {
    const bool sets_dtype = !dtype && op.signature().input(position++).role != detail::InputRole::index;
    std::visit(detail::Overloaded{[&](const Value& value) {
                                    if (value.defined() && !graph) graph = value.graph();
                                    if (value.defined() && sets_dtype) dtype = value.dtype();
                                  },
                                  [&](const Parameter& parameter) {
                                    if (parameter.defined() && sets_dtype) dtype = parameter.type().dtype;
                                  },
                                  [&](const Tensor& tensor) { dtype = sets_dtype ? tensor.dtype() : dtype; },
                                  [&](const Scalar& number) { number_dtype = std::max(number_dtype, number.dtype()); },
                                  [](const Dim&) {}},
               operand.content_);
  }
  const Location where = operands.size() > 0 ? operands.begin()->where_ : Location(nullptr, 0);
  if (!graph) {
    fail("{}: one operand must be a Value; Graph::read and Graph::constant make one{}", op.name(),
         detail::at_line(where));
  }
  const DType common = dtype.value_or(number_dtype == i64 ? i64 : number_dtype == f64 ? f32 : c64);

  const CallerScope caller(*graph, where);
  DType wanted = common;
  const auto as_value = detail::Overloaded{
      [](const Value& value) { return value; },
      [&](const Parameter& parameter) { return parameter.defined() ? graph->read(parameter) : Value(); },
      [&](const Tensor& tensor) { return graph->constant(tensor); },
      [&](const Dim& size) { return size_value(*graph, size, wanted); },
      [&](const Scalar& number) {
        if (!detail::holds(wanted, number)) {
          fail("{}: {} cannot hold the number {}{}", op.name(), wanted, number,
               detail::at_line(detail::Access::data(*graph).ambient.where));
        }
        return graph->constant(Tensor::full(wanted, {}, number));
      }};
  Values inputs;
  for (const Operand& operand : operands) {
    wanted = op.signature().input(inputs.size()).role == detail::InputRole::index ? i64 : common;
    inputs.push_back(std::visit(as_value, operand.content_));
  }
  return apply_all(*graph, op, inputs)[0];
}

}  // namespace weft
