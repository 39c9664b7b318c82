#include <algorithm>

#include "weft/backends/compile.h"
#include "weft/io/onnx/import/call.h"
#include "weft/ops/linalg/quantize_op.h"

namespace weft::detail::onnx {
namespace {

Value scaled(V x, double factor) { return factor == 1 ? x : x * factor; }

Value gemm(C c) {
  c.ignore("broadcast");
  require(c[0].rank() > 0 && c[1].rank() == 2, "takes matrices, not {} and {}", c[0].type(), c[1].type());
  const MatmulOptions options{c.flag("transA") && c[0].rank() > 1, c.flag("transB")};
  const double alpha = c.real("alpha", 1), beta = c.real("beta", 1);
  if (!options.transpose_x && options.transpose_y && alpha == 1 && beta == 1 && c.has(2) &&
      c[2].shape() == Shape{c[1].dim(0)}) {
    return linear(c[0], c[1], c[2]);
  }
  const Value y = scaled(matmul(c[0], c[1], options), alpha);
  return c.has(2) && beta != 0 ? y + scaled(c[2], beta) : y;
}

Value integer_matmul(C c) {
  const Value zero = c.has(2) && c[2].rank() == 1 && c[0].rank() > 1 ? unsqueeze(c[2], {1}) : c.optional(2);
  const Shape shape = Matmul().infer(c[0].type(), {c[0].dtype(), c[1].shape()}).shape;
  const Value x = centred_integers(c[0], zero), y = centred_integers(c[1], c.optional(3));
  return reshaped(integer_product(x.rank() == 1 ? unsqueeze(x, {0}) : x, y.rank() == 1 ? unsqueeze(y, {1}) : y), shape);
}

}  // namespace

Value centred_integers(V x, V zero_point) {
  require(x.dtype() == i8 || x.dtype() == u8, "takes 8-bit integers, not {}", x.type());
  // Vectors subtract in float32, which holds these exactly.
  return cast(zero_point.defined() ? cast(x, f32) - cast(zero_point, f32) : cast(x, f32), i16);
}

Value integer_product(V x, V y) {
  const auto in_pairs = [](V matrices, int64_t axis) {
    Shape shape = matrices.shape(), margins(shape.size(), 0);
    const Dim pairs = (matrices.dim(axis) + 1) / 2;
    margins.end()[axis] = 2 * pairs - matrices.dim(axis);
    shape.end()[axis] = 2;
    shape.insert(shape.end() + axis, pairs);
    return reshape(margins.end()[axis] == 0 ? matrices : pad(matrices, Shape(margins.size(), 0), margins), shape);
  };
  Value right = transpose(in_pairs(y, -2));
  // Weights are far larger than what a plan folds.
  const GraphData& data = Access::data(y);
  const auto is_fixed = [&](int32_t n) {
    const Node& node = data.nodes[n];
    return node.inputs.empty() ? node.op.get_if<ConstantOp>() != nullptr : is_constant(node.outputs[0].shape);
  };
  if (std::ranges::all_of(needed_nodes(data, {Access::id(right)}, Follow::all_inputs), is_fixed))
    right = y.graph().constant(evaluate(right, {.backend = Backend::cpu}));
  return apply_op(PairProduct{}, {in_pairs(x, -1), right});
}

void add_products(Converters& table) {
  table.add("MatMul", [](C c) { return matmul(c[0], c[1]); });
  table.add("MatMulInteger", integer_matmul);
  table.add_composed("Gemm", gemm);
  table.add("Einsum", [](C c) { return einsum(c.get<std::string>("equation"), c.inputs()); });
}

}  // namespace weft::detail::onnx
