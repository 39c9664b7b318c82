#include "weft/ops/builtin.h"
#include "weft/ops/create/constants_op.h"
#include "weft/ops/elementwise/cast_op.h"
#include "weft/ops/shape/broadcast_op.h"

namespace weft {
namespace detail {

bool holds(DType dtype, const Scalar& number) {
  if (is_inexact(dtype)) return is_complex(dtype) || number.as<std::complex<double>>().imag() == 0;
  return Tensor::full(dtype, {}, number).item<std::complex<double>>() == number.as<std::complex<double>>();
}

std::optional<double> fill_of(const Value& x) {
  const Node* node = &producer(unwidened(x));
  if (node->op.get_if<BroadcastTo>() != nullptr) node = &Access::data(x).nodes[node->inputs[0].node];
  const auto* constant = node->op.get_if<ConstantOp>();
  if (constant == nullptr || constant->value.count() != 1) return std::nullopt;
  const auto number = constant->value.item<std::complex<double>>();
  return number.imag() == 0 ? std::optional(number.real()) : std::nullopt;
}

Value folded(const Value& x, const Value& y, double (*combine)(double, double)) {
  if (x.rank() + y.rank() > 0 || (x.dtype() != f32 && x.dtype() != f64)) return {};
  const std::optional<double> a = fill_of(x), b = fill_of(y);
  return a && b ? x.graph().constant(Tensor::full(x.dtype(), {}, combine(*a, *b))) : Value();
}

void register_constant_ops(OpRegistry& ops) { ops.add<Iota, SizeValue>(); }

}  // namespace detail

Value full(const Graph& graph, const Shape& shape, const Scalar& value, DType dtype, Location where) {
  if (!detail::holds(dtype, value)) fail("full: {} cannot hold the number {}{}", dtype, value, detail::at_line(where));
  const CallerScope caller(graph, where);
  return broadcast_to(graph.constant(Tensor::full(dtype, {}, value)), shape);
}

Value zeros(const Graph& graph, const Shape& shape, DType dtype, Location where) {
  return full(graph, shape, 0, dtype, where);
}

Value ones(const Graph& graph, const Shape& shape, DType dtype, Location where) {
  return full(graph, shape, 1, dtype, where);
}

Value full_like(const Located& x, const Scalar& value) { return full(x.graph(), x.shape(), value, x.dtype(), x.where); }

Value zeros_like(const Located& x) { return full_like(x, 0); }

Value ones_like(const Located& x) { return full_like(x, 1); }

Value arange(const Graph& graph, const Dim& end, DType dtype, Location where) {
  return arange(graph, 0, end, 1, dtype, where);
}

Value arange(const Graph& graph, const Dim& start, const Dim& end, int64_t step, DType dtype, Location where) {
  if (step == 0) fail("arange: the step is 0{}", detail::at_line(where));
  const CallerScope caller(graph, where);
  Value steps = apply_all(graph, detail::Iota{max(-((start - end) / step), 0)}, {})[0];
  if (step != 1) steps = steps * step;
  return cast(start == 0 ? steps : steps + start, dtype);
}

Value linspace(const Graph& graph, double start, double end, const Dim& count, DType dtype, Location where) {
  const CallerScope caller(graph, where);
  const Value places = cast(apply_all(graph, detail::Iota{count}, {})[0], dtype == f32 || is_half(dtype) ? f32 : f64);
  const Dim last = max(count - 1, 1);
  // Integers are cut toward zero, so they divide last, which leaves whole numbers whole.
  if (!is_inexact(dtype)) return cast(((last - places) * start + places * end) / last, dtype);
  const Value fraction = places / last;
  return cast((1 - fraction) * start + fraction * end, dtype);
}

Value eye(const Graph& graph, const Dim& size, DType dtype, Location where) {
  const CallerScope caller(graph, where);
  const Value places = apply_all(graph, detail::Iota{size}, {})[0];
  return cast(unsqueeze(places, {1}) == places, dtype);
}

Value size_value(const Graph& graph, const Dim& size, DType dtype, Location where) {
  return apply_all(graph, detail::SizeValue{size, dtype}, {}, where)[0];
}

}  // namespace weft
