#include "weft/backends/loops/joining.h"

#include <algorithm>
#include <cstdlib>

namespace weft::detail {
namespace {

/// Finds the iteration of one nest that reaches each element which another nest reads.
class LoopMatcher {
 public:
  LoopMatcher(const Sizes& sizes, const ArrayAccess& access) : sizes_(sizes), access_(access) {}

  bool match(const Sizes& sizes, const ArrayAccess& access) {
    of_first.origin.assign(sizes_.size(), 0);
    for (int64_t rest = access.offset - access_.offset; rest != 0;) {
      const int64_t loop = loop_within(rest);
      if (loop < 0) return false;
      of_first.origin[loop] = rest / access_.strides[loop];
      rest %= access_.strides[loop];
    }
    for (int64_t loop = 0; loop < std::ssize(sizes); ++loop) {
      if (!match_loop({loop}, sizes[loop], access.strides[loop])) return false;
    }
    of_first.sizes = of_second.sizes;
    return stays_in_range();
  }

  LoopMap of_first, of_second;

 private:
  /// The loop with the longest stride that is no longer than this one, or -1.
  int64_t loop_within(int64_t stride) const {
    int64_t best = -1;
    for (int64_t loop = 0; loop < std::ssize(sizes_); ++loop) {
      const int64_t own = access_.strides[loop];
      if (own > 0 && own <= stride && (best < 0 || own > access_.strides[best])) best = loop;
    }
    return best;
  }

  bool match_loop(LoopMap::Loop second, int64_t size, int64_t stride) {
    LoopMap::Loop first{loop_within(std::abs(stride))};
    if (stride != 0) {
      if (first.old < 0 || stride % access_.strides[first.old] != 0) return false;
      first.factor = stride / access_.strides[first.old];
      if ((size - 1) * std::abs(first.factor) >= sizes_[first.old]) {
        // It runs through that loop several times, and so becomes two.
        const int64_t inner = sizes_[first.old] / std::abs(first.factor);
        if (inner < 2 || size % inner != 0) return false;
        if (!match_loop({second.old, second.factor * inner}, size / inner, stride * inner)) return false;
        size = inner;
      }
    }
    of_second.sizes.push_back(size);
    of_second.loops.push_back(second);
    of_first.loops.push_back(first);
    return true;
  }

  bool stays_in_range() const {
    Sizes lowest = of_first.origin, highest = of_first.origin;
    for (size_t loop = 0; loop < of_first.loops.size(); ++loop) {
      const auto [old, factor] = of_first.loops[loop];
      if (old >= 0) (factor > 0 ? highest : lowest)[old] += factor * (of_first.sizes[loop] - 1);
    }
    for (size_t loop = 0; loop < sizes_.size(); ++loop) {
      if (lowest[loop] < 0 || highest[loop] >= sizes_[loop]) return false;
    }
    return true;
  }

  const Sizes& sizes_;
  const ArrayAccess& access_;
};

/// The value that the nest stores through the access, or `Term::absent`.
int32_t stored_value(const Nest& nest, const ArrayAccess& access) {
  const int64_t write = std::ranges::find(nest.writes, access) - nest.writes.begin();
  if (write == std::ssize(nest.writes) || access.length != 1) return Term::absent;
  const auto store = std::find_if(nest.terms.rbegin(), nest.terms.rend(), [&](const Term& term) {
    return term.kind == Term::Kind::store && term.access == write;
  });
  return store != nest.terms.rend() ? store->operands[0] : Term::absent;
}

}  // namespace

std::optional<std::pair<Nest, Nest>> in_same_loops(const Nest& first, const ArrayAccess& of_first, const Nest& second,
                                                   const ArrayAccess& of_second) {
  LoopMatcher matcher(first.sizes, of_first);
  if (!matcher.match(second.sizes, of_second)) return std::nullopt;
  return std::pair(remapped(first, matcher.of_first), remapped(second, matcher.of_second));
}

bool is_only_loaded(const Nest& nest, int32_t read) {
  return nest.reads[read].length == 1 && std::ranges::none_of(nest.terms, [&](const Term& term) {
           return term.index == read || term.initial == read ||
                  (term.kind == Term::Kind::load && term.access == read && term.index != Term::absent);
         });
}

bool can_follow(const Nest& first, const Nest& second) {
  for (int32_t read = 0; read < std::ssize(second.reads); ++read) {
    const ArrayAccess& access = second.reads[read];
    if (std::ranges::count(first.writes, access.source, &ArrayAccess::source) == 0) continue;
    if (stored_value(first, access) == Term::absent || !is_only_loaded(second, read)) return false;
  }
  return true;
}

bool reduces_alike(const Nest& first, const Nest& second) {
  std::optional<std::vector<bool>> pattern;
  for (const Nest* nest : {&first, &second}) {
    for (const Term& term : nest->terms) {
      if (term.kind != Term::Kind::accumulate) continue;
      std::vector<bool> reduced;
      for (const int64_t stride : nest->access_of(term).strides) reduced.push_back(stride == 0);
      if (pattern.value_or(reduced) != reduced) return false;
      pattern = reduced;
    }
  }
  return true;
}

std::vector<Nest> apart_by_reduction(Nest nest) {
  std::vector<Nest> parts;
  while (!reduces_alike(nest, nest)) {
    // One total goes first, before a store may overwrite what it reads.
    const int64_t total = std::ranges::find(nest.terms, Term::Kind::accumulate, &Term::kind) - nest.terms.begin();
    Nest& first = parts.emplace_back(nest);
    for (int64_t t = 0; t < std::ssize(nest.terms); ++t) {
      if (nest.terms[t].writes()) (t == total ? nest : first).drop(t);
    }
    first.prune();
    nest.prune();
  }
  parts.push_back(std::move(nest));
  return parts;
}

void append_body(Nest& first, const Nest& second) {
  std::vector<int32_t> values;
  values.reserve(second.terms.size());
  for (Term term : second.terms) {
    const int32_t stored = term.kind == Term::Kind::load ? stored_value(first, second.access_of(term)) : Term::absent;
    if (stored != Term::absent) {
      values.push_back(stored);
      continue;
    }
    for (int32_t& operand : term.operands) {
      if (operand != Term::absent) operand = values[operand];
    }
    if (term.access != Term::absent) {
      term.access = term.writes() ? first.write(second.access_of(term)) : first.read(second.access_of(term));
    }
    for (int32_t* read : {&term.index, &term.initial}) {
      if (*read != Term::absent) *read = first.read(second.reads[*read]);
    }
    values.push_back(first.add(term));
  }
}

int64_t fastest_loop(const ArrayAccess& access) {
  int64_t best = -1;
  for (int64_t loop = 0; loop < std::ssize(access.strides); ++loop) {
    const int64_t stride = std::abs(access.strides[loop]);
    if (stride != 0 && (best < 0 || stride < std::abs(access.strides[best]))) best = loop;
  }
  return best;
}

int64_t fastest_loop(const Nest& nest) {
  int64_t fastest = -1;
  for (const ArrayAccess* access : nest.accesses()) {
    if (nest.footprint(*access) == nest.count() * access->length) fastest = fastest_loop(*access);
  }
  return fastest;
}

}  // namespace weft::detail
