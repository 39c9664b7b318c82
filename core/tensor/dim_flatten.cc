// Each slice of an axis with a named size wraps the size in a `min` or a `max`, so code that slices and joins in a loop
// nests them without end, though the size as a function of the name stays simple. Such a function has one flat form.
#include <algorithm>
#include <set>

#include "weft/core/error.h"
#include "weft/core/tensor/dim_parts.h"

namespace weft::detail {
namespace {

using Kind = DimParts::Kind;

int64_t value_at(const Piecewise& f, int64_t v) {
  Dim sum = f.constant;
  for (const auto& [place, change] : f.bends) sum = sum + change * std::max<int64_t>(v - place, 0);
  return sum.value();
}

int64_t slope_at(const Piecewise& f, int64_t v) { return (Dim(value_at(f, v + 1)) - value_at(f, v)).value(); }

Piecewise plus(Piecewise f, const Dim& factor, const Piecewise& g) {
  f.constant = f.constant + factor * g.constant;
  for (const auto& [place, change] : g.bends) f.bends[place] = f.bends[place] + factor * change;
  return f;
}

/// Adds the places where f bends, and those around its zeros.
void add_places(const Piecewise& f, std::set<int64_t>& places) {
  for (const auto& [place, change] : f.bends) {
    places.insert(place);
    const int64_t slope = slope_at(f, place), zero = slope != 0 ? (place - Dim(value_at(f, place)) / slope).value() : 0;
    for (int64_t near = std::max<int64_t>(zero - 2, 0); near <= zero + 1; ++near) places.insert(near);
  }
}

/// Nothing if the result is not piecewise linear.
std::optional<Piecewise> combined(Kind kind, const Piecewise& a, const Piecewise& b) {
  std::set<int64_t> places{0};
  add_places(plus(a, -1, b), places);
  if (kind == Kind::broadcast) add_places(plus(a, -1, {1}), places);
  const auto value = [&](int64_t v) { return assembled({kind, value_at(a, v), value_at(b, v)}); };
  Piecewise result{value(0)};
  for (const int64_t v : places) {
    const bool curves = kind == Kind::multiply && slope_at(a, v) != 0 && slope_at(b, v) != 0;
    if (curves && !places.contains(v + 1)) return std::nullopt;
    const Dim change = value(v + 1) - value(v) - (v > 0 ? value(v) - value(v - 1) : 0);
    if (change != 0) result.bends[v] = change;
  }
  return result;
}

/// The product of a term's factors that are a `min`, a `max` or a `broadcast`.
Dim choices_in(const Dim& term) {
  if (term.is_constant() || name_of(term) != nullptr) return 1;
  const auto [kind, a, b] = parts_of(term);
  if (kind == Kind::multiply) return choices_in(a) * choices_in(b);
  return kind == Kind::divide || kind == Kind::deferred ? 1 : term;
}

/// Adds each term, without its choices, to the sum of those that have the same choices.
void group_terms(const Dim& dim, DimMap<Dim>& sums) {
  if (!dim.is_constant() && name_of(dim) == nullptr && parts_of(dim).kind == Kind::add) {
    group_terms(parts_of(dim).a, sums);
    group_terms(parts_of(dim).b, sums);
  } else {
    const Dim choices = choices_in(dim);
    sums[choices] = sums[choices] + dim / choices;
  }
}

class Flattener {
 public:
  const Dim& variable() const { return variable_; }

  std::optional<Piecewise> function_of(const DimParts& parts) {
    if (parts.b.is_constant() && parts.b.value() > max_elements) return std::nullopt;  // No size bends there.
    const std::optional<Piecewise> a = function_of(parts.a), b = a ? function_of(parts.b) : std::nullopt;
    return b ? combined(parts.kind, *a, *b) : std::nullopt;
  }

 private:
  std::optional<Piecewise> function_of(const Dim& dim) {
    if (const auto found = known_.find(dim); found != known_.end()) return found->second;
    DimMap<Dim> sums;
    group_terms(dim, sums);
    Piecewise function;
    for (const auto& [choices, sum] : sums) {
      std::optional<Piecewise> term = line_of(sum);
      if (term && choices != 1) {
        const std::optional<Piecewise> factor = function_of(parts_of(choices));
        term = factor ? combined(Kind::multiply, *term, *factor) : std::nullopt;
      }
      if (!term) return std::nullopt;
      function = plus(function, 1, *term);
    }
    return known_[dim] = function;
  }

  /// The first sum that is not constant decides what the variable is.
  std::optional<Piecewise> line_of(const Dim& sum) {
    if (sum.is_constant()) return Piecewise{sum};
    const auto [constant, slope, variable] = as_line(sum);
    if (variable_ != 0 && variable != variable_) return std::nullopt;
    variable_ = variable;
    return Piecewise{constant, {{0, slope}}};
  }

  Dim variable_;
  DimMap<Piecewise> known_;
};

}  // namespace

std::optional<std::pair<Piecewise, Dim>> flattened(const DimParts& parts) {
  Flattener flattener;
  try {
    const std::optional<Piecewise> function = flattener.function_of(parts);
    return function ? std::optional(std::pair(*function, flattener.variable())) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // It overflows at a place that no run need reach.
  }
}

}  // namespace weft::detail
