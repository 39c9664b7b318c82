#include <algorithm>

#include "weft/backends/compile.h"
#include "weft/io/onnx/import/call.h"
#include "weft/ops/linalg/quantize_op.h"

namespace weft::detail::onnx {
namespace {

Value scaled(V x, double factor) { return factor == 1 ? x : x * factor; }

Value gemm(C c) {
  c.ignore("broadcast");
  require(c[0].rank() == 2 && c[1].rank() == 2, "takes matrices, not {} and {}", c[0].type(), c[1].type());
  const MatmulOptions options{c.flag("transA"), c.flag("transB")};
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

/// An operand of Einsum, with a letter for each axis.
struct Term {
  Value value;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  int64_t axis(char letter) const { return static_cast<int64_t>(letters.find(letter)); }

  Shape sizes(const std::string& of) const {
    Shape found;
    for (const char letter : of) found.push_back(value.dim(axis(letter)));
    return found;
  }

  Value ordered(const std::string& order) const {
    Axes perm;
    for (const char letter : order) perm.push_back(axis(letter));
    return order == letters ? value : transpose(value, perm);
  }

  /// Takes the diagonal of repeated letters, and sums over those that are not `needed`.
  Term reduced(const std::string& needed) const {
    Term term = *this;
    for (int64_t k = std::ssize(letters) - 1; k >= 0; --k) {
      const int64_t first = axis(letters[k]);
      if (first == k && needed.find(letters[k]) != std::string::npos) continue;
      const auto places = [&](int64_t at) {
        return along(arange(value.graph(), value.dim(at)), at, term.value.rank());
      };
      require(value.dim(first).may_equal(value.dim(k)), "a letter has two sizes in {}", value.type());
      const Value kept = first == k ? term.value : where(places(first) == places(k), term.value, 0);
      term.value = cast(sum(kept, k), value.dtype());
      term.letters.erase(k, 1);
    }
    return term;
  }
};

Term contracted(const Term& first, const Term& second, const std::string& needed) {
  const Term a = first.reduced(needed + second.letters), b = second.reduced(needed + first.letters);
  std::string batch, rows, inner, columns;
  for (const char letter : a.letters)
    (!b.has(letter) ? rows : needed.find(letter) != std::string::npos ? batch : inner) += letter;
  std::ranges::copy_if(b.letters, std::back_inserter(columns), [&](char letter) { return !a.has(letter); });
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    return reshaped(term.ordered(batch + down + across),
                    joined(term.sizes(batch), {product(term.sizes(down)), product(term.sizes(across))}));
  };
  const Value y = matmul(matrices(a, rows, inner), matrices(b, inner, columns));
  return {reshaped(y, joined(sub_shape(y.shape(), 0, y.rank() - 2), joined(a.sizes(rows), b.sizes(columns)))),
          batch + rows + columns};
}

/// The axes of an ellipsis take the characters from 1 up, counted from its end.
std::string with_ellipsis(std::string letters, int64_t axes) {
  std::string filling;
  for (int64_t k = axes; k > 0; --k) filling += static_cast<char>(k);
  const size_t at = letters.find("...");
  const std::string written = at == std::string::npos ? letters : letters.erase(at, 3);
  require(std::ranges::all_of(written, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }),
          "\"{}\" is not a term of an equation", written);
  return at == std::string::npos ? letters : letters.insert(at, filling);
}

Value einsum(C c) {
  std::string equation = c.get<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",", all;
  std::vector<Term> terms;
  int64_t ellipsis_axes = 0;
  for (V operand : c.inputs()) {
    require(!rest.empty(), "\"{}\" has too few terms", equation);
    const std::string written = rest.substr(0, rest.find(','));
    rest.erase(0, written.size() + 1);
    const int64_t axes = operand.rank() - std::ssize(with_ellipsis(written, 0));
    ellipsis_axes = std::max(ellipsis_axes, axes);
    all += terms.emplace_back(Term{operand, with_ellipsis(written, axes)}).letters;
    require(std::ssize(terms.back().letters) == operand.rank(), "\"{}\" does not fit {}", written, operand.type());
  }
  require(rest.empty(), "\"{}\" has too many terms", equation);

  std::string result = with_ellipsis(arrow != std::string::npos ? equation.substr(arrow + 2) : "...", ellipsis_axes);
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) result += letter;
  }
  Term total = terms[0];
  all.erase(0, total.letters.size());
  for (const Term& term : std::span(terms).subspan(1))
    total = contracted(total, term, result + all.erase(0, term.letters.size()));
  total = total.reduced(result);
  require(std::ranges::is_permutation(result, total.letters), "the result of \"{}\" has letters of its own", equation);
  return total.ordered(result);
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
  table.add_composed("Einsum", einsum);
}

}  // namespace weft::detail::onnx
