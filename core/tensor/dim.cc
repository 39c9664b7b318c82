// A Dim is a polynomial in atoms: names, and the operations that do not distribute over sums. Polynomials have one
// normal form, so `batch * 28 * 28 / batch` is the constant 784.
#include "weft/core/tensor/dim.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "weft/core/error.h"
#include "weft/core/hash.h"
#include "weft/core/tensor/dim_parts.h"

namespace weft {
namespace detail {
namespace {

// Expressions are walked by recursion, so their depth is bounded.
constexpr int max_nesting = 256;
// Shallower expressions keep the form that the user knows them by.
constexpr int flattened_nesting = 16;
// Squaring an expression again and again would double its terms or its factors each time.
constexpr size_t max_terms = 1024, max_factors = 64;
constexpr int printed_nesting = 4;
constexpr size_t printed_length = 1000;

enum class AtomKind { name, quotient, min, max, broadcast, deferred };

}  // namespace

struct DimAtom {
  AtomKind kind;
  std::string name;
  Dim a, b;
  bool non_negative;
  uint64_t hash;  // Stands for the structure, which shares parts and may be exponentially large as a tree.
  int depth;
};

struct DimTerm {
  int64_t coefficient;
  std::vector<std::shared_ptr<const DimAtom>> factors;  // Sorted.
};

struct DimTerms {
  std::vector<DimTerm> terms;  // Sorted, and each has factors.
  uint64_t hash = 0;
  int depth = 0;
};

namespace {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} is too large", a, b);
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "the size {} * {} is too large", a, b);
  return product;
}

int64_t floor_quotient(int64_t a, int64_t b) {
  require(b != 0, "the size {} is divided by zero", a);
  if (b == -1) return checked_multiply(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

bool atom_before(const std::shared_ptr<const DimAtom>& a, const std::shared_ptr<const DimAtom>& b) {
  return std::tie(a->kind, a->name, a->hash) < std::tie(b->kind, b->name, b->hash);
}

bool term_before(const DimTerm& a, const DimTerm& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, atom_before);
}

}  // namespace

struct DimAlgebra {
  /// The terms, with the constant as one that has no factors.
  static std::vector<DimTerm> terms_of(const Dim& dim) {
    std::vector<DimTerm> terms = dim.terms_ ? dim.terms_->terms : std::vector<DimTerm>{};
    if (dim.constant_ != 0) terms.push_back({dim.constant_, {}});
    return terms;
  }

  static Dim sum_of(std::vector<DimTerm> terms) {
    std::ranges::sort(terms, term_before);
    Dim dim;
    DimTerms sum;
    for (DimTerm& term : terms) {
      if (term.factors.empty()) {
        dim.constant_ = checked_add(dim.constant_, term.coefficient);
      } else if (!sum.terms.empty() && !term_before(sum.terms.back(), term)) {
        sum.terms.back().coefficient = checked_add(sum.terms.back().coefficient, term.coefficient);
      } else {
        sum.terms.push_back(std::move(term));
      }
    }
    std::erase_if(sum.terms, [](const DimTerm& term) { return term.coefficient == 0; });
    require(sum.terms.size() <= max_terms, "a size expression has more than {} terms", max_terms);
    for (const DimTerm& term : sum.terms) {
      sum.hash = hash_combine(sum.hash, term.coefficient);
      for (const auto& factor : term.factors) {
        sum.hash = hash_combine(sum.hash, factor->hash);
        sum.depth = std::max(sum.depth, factor->depth);
      }
    }
    if (!sum.terms.empty()) dim.terms_ = std::make_shared<const DimTerms>(std::move(sum));
    return dim;
  }

  static uint64_t hash_of(const Dim& dim) { return hash_combine(dim.terms_ ? dim.terms_->hash : 0, dim.constant_); }
  static int depth_of(const Dim& dim) { return dim.terms_ ? dim.terms_->depth : 0; }
};

namespace {

std::vector<DimTerm> terms_of(const Dim& dim) { return DimAlgebra::terms_of(dim); }

Dim make_atom(AtomKind kind, const Dim& a, const Dim& b, bool non_negative, const std::string& name = {}) {
  uint64_t hash = hash_combine(static_cast<uint64_t>(kind), std::hash<std::string>()(name));
  hash = hash_combine(hash_combine(hash, DimAlgebra::hash_of(a)), DimAlgebra::hash_of(b));
  const int depth = 1 + std::max(DimAlgebra::depth_of(a), DimAlgebra::depth_of(b));
  require(depth <= max_nesting, "a size expression is nested more than {} deep", max_nesting);
  return DimAlgebra::sum_of(
      {{1, {std::make_shared<const DimAtom>(DimAtom{kind, name, a, b, non_negative, hash, depth})}}});
}

const DimAtom* lone_atom(const Dim& dim) {
  const std::vector<DimTerm> terms = terms_of(dim);
  const bool lone = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return lone ? terms[0].factors[0].get() : nullptr;
}

bool never_negative(const Dim& dim) {
  return std::ranges::all_of(terms_of(dim), [](const DimTerm& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.factors, [](const auto& f) { return f->non_negative; });
  });
}

bool never_below(const Dim& a, const Dim& b) {
  return a.is_constant() && b.is_constant() ? a.value() >= b.value() : never_negative(a - b);
}

/// A `min`, `max` or `broadcast` that does not simplify.
Dim make_choice(AtomKind kind, const DimParts& parts, bool non_negative) {
  const bool is_deep = std::max(DimAlgebra::depth_of(parts.a), DimAlgebra::depth_of(parts.b)) >= flattened_nesting;
  const auto flat = is_deep ? flattened(parts) : std::nullopt;
  if (!flat || !never_negative(flat->second)) return make_atom(kind, parts.a, parts.b, non_negative);
  const auto& [function, variable] = *flat;
  Dim sum = function.constant;
  for (const auto& [place, change] : function.bends) {
    sum = sum + change * (place == 0 ? variable : make_atom(AtomKind::max, variable - place, 0, true));
  }
  return non_negative && !never_negative(sum) ? make_atom(AtomKind::max, sum, 0, true) : sum;
}

/// The rounded-down quotient as a polynomial, if the divisor goes into every term but the constant.
std::optional<Dim> cancelled(const Dim& dividend, const DimTerm& divisor) {
  std::vector<DimTerm> quotient;
  for (const DimTerm& term : terms_of(dividend)) {
    if (!std::ranges::includes(term.factors, divisor.factors, atom_before)) return std::nullopt;
    DimTerm& part = quotient.emplace_back(DimTerm{floor_quotient(term.coefficient, divisor.coefficient), {}});
    if (!term.factors.empty() && term.coefficient % divisor.coefficient != 0) return std::nullopt;
    std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(part.factors), atom_before);
  }
  return DimAlgebra::sum_of(std::move(quotient));
}

class DimEvaluator {
 public:
  explicit DimEvaluator(const SizeBindings& bindings) : bindings_(bindings) {}

  int64_t value_of(const Dim& dim) {
    int64_t sum = 0;
    for (const DimTerm& term : terms_of(dim)) {
      int64_t product = term.coefficient;
      for (const auto& factor : term.factors) {
        if (!known_.contains(factor->hash)) known_.emplace(factor->hash, value_of(*factor));
        product = checked_multiply(product, known_[factor->hash]);
      }
      sum = checked_add(sum, product);
    }
    return sum;
  }

 private:
  int64_t value_of(const DimAtom& atom) {
    if (atom.kind == AtomKind::name) {
      const auto found = std::ranges::find(bindings_, atom.name, &SizeBindings::value_type::first);
      require(found != bindings_.end(), "no input of the program gives the size \"{}\"", atom.name);
      return found->second;
    }
    const int64_t a = value_of(atom.a), b = value_of(atom.b);
    if (atom.kind == AtomKind::quotient) return floor_quotient(a, b);
    if (atom.kind == AtomKind::min) return std::min(a, b);
    if (atom.kind == AtomKind::max) return std::max(a, b);
    return atom.kind == AtomKind::broadcast && a == 1 ? b : a;
  }

  const SizeBindings& bindings_;
  std::unordered_map<uint64_t, int64_t> known_;
};

std::string dim_text(const Dim& dim, int nesting);

std::string atom_text(const DimAtom& atom, int nesting) {
  if (atom.kind == AtomKind::name) return atom.name;
  if (atom.kind == AtomKind::deferred) return "?";
  if (nesting == printed_nesting) return "...";
  const char* function = atom.kind == AtomKind::quotient ? "div"
                         : atom.kind == AtomKind::min    ? "min"
                         : atom.kind == AtomKind::max    ? "max"
                                                         : "broadcast";
  return message("{}({}, {})", function, dim_text(atom.a, nesting + 1), dim_text(atom.b, nesting + 1));
}

std::string dim_text(const Dim& dim, int nesting) {
  if (dim.is_constant()) return std::to_string(dim.value());
  std::string text;
  for (const DimTerm& term : terms_of(dim)) {
    const bool negative = term.coefficient < 0;
    const std::string magnitude = std::to_string(term.coefficient).substr(negative ? 1 : 0);
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    if (magnitude != "1" || term.factors.empty()) text += term.factors.empty() ? magnitude : magnitude + "*";
    for (size_t k = 0; k < term.factors.size(); ++k) {
      if (text.size() > printed_length) return text + "...";
      text += (k > 0 ? "*" : "") + atom_text(*term.factors[k], nesting);
    }
  }
  return text;
}

}  // namespace

int64_t evaluate(const Dim& dim, const SizeBindings& bindings) {
  return dim.is_constant() ? dim.value() : DimEvaluator(bindings).value_of(dim);
}

const std::string* name_of(const Dim& dim) {
  const DimAtom* atom = lone_atom(dim);
  return atom != nullptr && atom->kind == AtomKind::name ? &atom->name : nullptr;
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1 || b.is_constant()) return b;
  if (a.is_constant()) return a;
  const auto absorbs = [](const Dim& whole, const Dim& part) {
    const DimAtom* atom = lone_atom(whole);
    return atom != nullptr && atom->kind == AtomKind::broadcast && (atom->a == part || atom->b == part);
  };
  if (absorbs(a, b)) return a;
  if (absorbs(b, a)) return b;
  const bool in_order = DimAlgebra::hash_of(a) < DimAlgebra::hash_of(b);
  return make_choice(AtomKind::broadcast, {DimParts::Kind::broadcast, in_order ? a : b, in_order ? b : a}, true);
}

Dim deferred(const Dim& dim) { return make_atom(AtomKind::deferred, dim, 0, never_negative(dim)); }

DimParts parts_of(const Dim& dim) {
  using Kind = DimParts::Kind;
  const std::vector<DimTerm> terms = terms_of(dim);
  if (terms.size() > 1) {
    const auto middle = terms.begin() + std::ssize(terms) / 2;
    return {Kind::add, DimAlgebra::sum_of({terms.begin(), middle}), DimAlgebra::sum_of({middle, terms.end()})};
  }
  const auto& [coefficient, factors] = terms.at(0);
  if (coefficient != 1) return {Kind::multiply, coefficient, DimAlgebra::sum_of({{1, factors}})};
  if (factors.size() > 1) {
    const auto middle = factors.begin() + std::ssize(factors) / 2;
    return {Kind::multiply, DimAlgebra::sum_of({{1, {factors.begin(), middle}}}),
            DimAlgebra::sum_of({{1, {middle, factors.end()}}})};
  }
  const DimAtom& atom = *factors.at(0);
  const Kind kind = atom.kind == AtomKind::quotient    ? Kind::divide
                    : atom.kind == AtomKind::min       ? Kind::min
                    : atom.kind == AtomKind::max       ? Kind::max
                    : atom.kind == AtomKind::broadcast ? Kind::broadcast
                                                       : Kind::deferred;
  return {kind, atom.a, atom.b};
}

Dim assembled(const DimParts& parts) {
  using Kind = DimParts::Kind;
  const auto& [kind, a, b] = parts;
  if (kind == Kind::add) return a + b;
  if (kind == Kind::multiply) return a * b;
  if (kind == Kind::divide) return a / b;
  if (kind == Kind::min) return min(a, b);
  if (kind == Kind::max) return max(a, b);
  return kind == Kind::broadcast ? broadcast(a, b) : deferred(a);
}

DimLine as_line(const Dim& dim) {
  std::vector<DimTerm> terms = terms_of(dim);
  const int64_t constant = terms.back().factors.empty() ? terms.back().coefficient : 0;
  if (constant != 0) terms.pop_back();
  int64_t slope = 0;
  for (const DimTerm& term : terms) slope = std::gcd(slope, checked_multiply(term.coefficient, -1));
  if (terms.at(0).coefficient < 0) slope = -slope;
  return {constant, slope, (dim - constant) / slope};
}

size_t DimHash::operator()(const Dim& dim) const { return DimAlgebra::hash_of(dim); }

}  // namespace detail

using detail::AtomKind;
using detail::DimAlgebra;
using detail::DimTerm;
using detail::never_below;
using detail::never_negative;
using detail::terms_of;

Dim::Dim(const std::string& name) : Dim(detail::make_atom(AtomKind::name, 0, 0, true, name)) {
  require(!name.empty(), "a named size needs a name");
}

int64_t Dim::value() const {
  require(is_constant(), "the size {} is not known until the run", *this);
  return constant_;
}

bool Dim::may_equal(const Dim& other) const {
  if (is_constant() && other.is_constant()) return constant_ == other.constant_;
  return *this == other || (may_reach(other) && other.may_reach(*this));
}

bool Dim::may_reach(const Dim& other) const {
  if (is_constant() && other.is_constant()) return constant_ >= other.constant_;
  return !never_below(other, *this + 1);
}

bool Dim::divisible_by(const Dim& divisor) const { return (*this / divisor * divisor).may_equal(*this); }

bool operator==(const Dim& a, const Dim& b) {
  return a.constant_ == b.constant_ &&
         (a.terms_ == b.terms_ || (a.terms_ && b.terms_ && a.terms_->hash == b.terms_->hash));
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return detail::checked_add(a.value(), b.value());
  std::vector<DimTerm> terms = terms_of(a);
  for (DimTerm& term : terms_of(b)) terms.push_back(std::move(term));
  return DimAlgebra::sum_of(std::move(terms));
}

Dim operator-(const Dim& a) { return a * -1; }

Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return detail::checked_multiply(a.value(), b.value());
  const std::vector<DimTerm> left = terms_of(a), right = terms_of(b);
  // Each may have a constant besides its terms.
  require(left.size() * right.size() <= detail::max_terms + 1, "a size expression has more than {} terms",
          detail::max_terms);
  std::vector<DimTerm> terms;
  for (const DimTerm& x : left) {
    for (const DimTerm& y : right) {
      require(x.factors.size() + y.factors.size() <= detail::max_factors,
              "a size expression has a product of more than {} sizes", detail::max_factors);
      DimTerm& term = terms.emplace_back(DimTerm{detail::checked_multiply(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), detail::atom_before);
    }
  }
  return DimAlgebra::sum_of(std::move(terms));
}

Dim operator/(const Dim& a, const Dim& b) {
  require(b != 0, "the size {} is divided by zero", a);
  if (a.is_constant() && b.is_constant()) return detail::floor_quotient(a.value(), b.value());
  if (a == b) return 1;
  if (const std::vector<DimTerm> divisor = terms_of(b); divisor.size() == 1) {
    if (const std::optional<Dim> quotient = detail::cancelled(a, divisor[0])) return *quotient;
  }
  return detail::make_atom(AtomKind::quotient, a, b, never_negative(a) && never_negative(b));
}

Dim min(const Dim& a, const Dim& b) {
  if (never_below(b, a)) return a;
  if (never_below(a, b)) return b;
  return detail::make_choice(AtomKind::min, {detail::DimParts::Kind::min, a, b},
                             never_negative(a) && never_negative(b));
}

Dim max(const Dim& a, const Dim& b) {
  if (never_below(a, b)) return a;
  if (never_below(b, a)) return b;
  return detail::make_choice(AtomKind::max, {detail::DimParts::Kind::max, a, b},
                             never_negative(a) || never_negative(b));
}

std::string to_string(const Dim& dim) { return detail::dim_text(dim, 0); }

}  // namespace weft
