#include <algorithm>
#include <span>

#include "weft/ops/builtin.h"

namespace weft {
namespace detail {
namespace {

/// An operand, with a letter for each axis.
struct Lettered {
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
  Lettered reduced(const std::string& needed) const {
    Lettered term = *this;
    for (int64_t k = std::ssize(letters) - 1; k >= 0; --k) {
      const int64_t first = axis(letters[k]);
      if (first == k && needed.find(letters[k]) != std::string::npos) continue;
      const auto places = [&](int64_t at) {
        return reshape(arange(value.graph(), value.dim(at)),
                       joined({value.dim(at)}, Shape(term.value.rank() - at - 1, 1)));
      };
      require(value.dim(first).may_equal(value.dim(k)), "a letter has two sizes in {}", value.type());
      const Value kept = first == k ? term.value : where(places(first) == places(k), term.value, 0);
      term.value = cast(sum(kept, k), value.dtype());
      term.letters.erase(k, 1);
    }
    return term;
  }
};

Lettered contracted(const Lettered& first, const Lettered& second, const std::string& needed) {
  const Lettered a = first.reduced(needed + second.letters), b = second.reduced(needed + first.letters);
  std::string batch, rows, inner, columns;
  for (const char letter : a.letters)
    (!b.has(letter) ? rows : needed.find(letter) != std::string::npos ? batch : inner) += letter;
  std::ranges::copy_if(b.letters, std::back_inserter(columns), [&](char letter) { return !a.has(letter); });
  const auto matrices = [&](const Lettered& term, const std::string& down, const std::string& across) {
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

Value contraction(std::string equation, const Values& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",", all;
  std::vector<Lettered> terms;
  int64_t ellipsis_axes = 0;
  for (const Value& operand : operands) {
    require(!rest.empty(), "\"{}\" has too few terms", equation);
    const std::string written = rest.substr(0, rest.find(','));
    rest.erase(0, written.size() + 1);
    const int64_t axes = operand.rank() - std::ssize(with_ellipsis(written, 0));
    ellipsis_axes = std::max(ellipsis_axes, axes);
    all += terms.emplace_back(Lettered{operand, with_ellipsis(written, axes)}).letters;
    require(std::ssize(terms.back().letters) == operand.rank(), "\"{}\" does not fit {}", written, operand.type());
  }
  require(rest.empty(), "\"{}\" has too many terms", equation);

  std::string result = with_ellipsis(arrow != std::string::npos ? equation.substr(arrow + 2) : "...", ellipsis_axes);
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) result += letter;
  }
  Lettered total = terms[0];
  all.erase(0, total.letters.size());
  for (const Lettered& term : std::span(terms).subspan(1))
    total = contracted(total, term, result + all.erase(0, term.letters.size()));
  total = total.reduced(result);
  require(std::ranges::is_permutation(result, total.letters), "the result of \"{}\" has letters of its own", equation);
  return total.ordered(result);
}

struct Einsum : Composed<Einsum> {
  static constexpr auto signature = "einsum(operands...) -> y";
  static constexpr OpTraits traits{.product = true};
  std::string equation;

  void fields(Fields& f) { f.required("equation", equation); }
  Value decompose(const Values& operands) const { return contraction(equation, operands); }
};

}  // namespace

void register_einsum_ops(OpRegistry& ops) { ops.add<Einsum>(); }

}  // namespace detail

Value einsum(const std::string& equation, const Values& operands, Location where) {
  return apply_op(detail::Einsum{{}, equation}, operands, where);
}

}  // namespace weft
