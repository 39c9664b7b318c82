#include "weft/backends/cpu/nests/arrangement.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

#include "weft/backends/loops/joining.h"
#include "weft/core/tensor/sizes.h"

namespace weft::detail::cpu {
namespace {

// A block with fewer iterations spends most of its time on being called.
constexpr int64_t least_block = 256;
// Loops are run as one until a row has about this many columns.
constexpr int64_t wanted_columns = 256, most_merged_columns = 4096;
constexpr int64_t least_unrolled_count = 1 << 15, usual_unrolling = 8, most_unrolled_terms = 200;

/// Makes two loops of one. The inner one has `inner` iterations.
Nest with_loop_split(const Nest& nest, size_t loop, int64_t inner) {
  LoopMap map{nest.sizes, {}};
  for (int64_t old = 0; old < std::ssize(nest.sizes); ++old) map.loops.push_back({old});
  const auto place = static_cast<int64_t>(loop);
  map.sizes[loop] = inner;
  map.sizes.insert(map.sizes.begin() + place, nest.sizes[loop] / inner);
  map.loops.insert(map.loops.begin() + place, {place, inner});
  return remapped(nest, map);
}

/// Puts `count` iterations of a loop into the body, where what they accumulate in one element is combined first. The
/// arrays that move with the loop get rows. None may have one yet.
Nest unrolled(const Nest& nest, size_t loop, int64_t count) {
  Nest result = with_loop_split(nest, loop, count);
  result.sizes[loop + 1] = 1;
  result.terms.clear();
  for (auto* list : {&result.reads, &result.writes}) {
    for (ArrayAccess& access : *list) {
      access.step = std::exchange(access.strides[loop + 1], 0);
      if (access.step != 0) access.length = count;
    }
  }
  std::map<size_t, std::vector<int32_t>> shares;  // By the term that accumulates them.
  std::vector<int32_t> values(nest.terms.size());
  for (int64_t place = 0; place < count; ++place) {
    for (size_t t = 0; t < nest.terms.size(); ++t) {
      Term term = nest.terms[t];
      for (int32_t& operand : std::span(term.operands).first(term.used().size())) operand = values[operand];
      const bool moves = term.access != Term::absent && result.access_of(term).step != 0;
      if (moves) term.number = place;
      if (term.kind == Term::Kind::accumulate && !moves) {
        shares[t].push_back(term.operands[0]);
      } else {
        values[t] = result.add(term);
      }
    }
  }
  for (auto& [t, parts] : shares) {
    Term term = nest.terms[t];
    // In pairs, so that few wait for each other.
    for (size_t k = 0; k + 1 < parts.size(); k += 2)
      parts.push_back(result.compute(term.op, term.dtype, {parts[k], parts[k + 1]}));
    term.operands[0] = parts.back();
    result.add(term);
  }
  return result;
}

/// Stores what only one iteration accumulates.
Nest without_idle_accumulations(const Nest& nest) {
  const auto is_idle = [&](const Term& term) {
    return term.kind == Term::Kind::accumulate && term.index == Term::absent && nest.access_of(term).length == 1 &&
           nest.footprint(nest.access_of(term)) == nest.count();
  };
  if (std::ranges::none_of(nest.terms, is_idle)) return nest;
  Nest result = nest;
  for (size_t t = 0; t < nest.terms.size(); ++t) {
    const Term& term = nest.terms[t];
    if (!is_idle(term)) continue;
    int32_t value = term.operands[0];
    if (term.initial != Term::absent)
      value = result.compute(term.op, term.dtype, {result.load(nest.reads[term.initial]), value});
    result.store(nest.access_of(term), result.converted(value, nest.access_of(term).dtype));
    result.drop(t);
  }
  result.prune();
  return result;
}

/// Puts inside what is near in memory. Larger arrays have more of a say.
Nest in_memory_order(const Nest& nest) {
  const std::vector<const ArrayAccess*> accesses = nest.accesses();
  const auto vote = [&](int64_t outer, int64_t inner) {
    double total = 0;
    for (const ArrayAccess* access : accesses) {
      const int64_t a = std::abs(access->strides[outer]), b = std::abs(access->strides[inner]);
      if (a != 0 && b != 0) total += static_cast<double>(nest.footprint(*access)) * (a < b ? -1 : 1);
    }
    return total;
  };
  LoopMap map;
  for (int64_t loop = 0; loop < std::ssize(nest.sizes); ++loop) {
    if (nest.sizes[loop] == 1) continue;
    int64_t place = std::ssize(map.loops);
    for (int64_t other = place - 1; other >= 0; --other) {
      const double total = vote(map.loops[other].old, loop);
      if (total > 0) break;
      if (total < 0) place = other;
    }
    map.loops.insert(map.loops.begin() + place, {loop});
    map.sizes.insert(map.sizes.begin() + place, nest.sizes[loop]);
  }
  return with_fewest_loops(remapped(nest, map));
}

/// The stride from column to column, if there is one.
std::optional<int64_t> column_stride(const Arrangement& plan, const ArrayAccess& access) {
  const size_t last = plan.columns + plan.column_loops - 1;
  for (size_t loop = plan.columns; loop < last; ++loop) {
    if (access.strides[loop] != access.strides[loop + 1] * plan.nest.sizes[loop + 1]) return std::nullopt;
  }
  return access.strides[last];
}

/// The innermost loop that makes a block large enough, unless an array wants transposing.
size_t row_loop(const Arrangement& plan) {
  const Sizes& sizes = plan.nest.sizes;
  for (const ArrayAccess* access : plan.nest.accesses()) {
    const int64_t fastest = fastest_loop(*access);
    if (plan.column_loops == 1 && std::abs(access->strides[plan.columns]) > 1 && !plan.is_column_loop(fastest) &&
        !plan.is_staged(*access)) {
      return fastest;
    }
  }
  size_t longest = plan.columns == 0 ? 1 : 0;
  for (size_t loop = sizes.size(); loop-- > 0;) {
    if (plan.is_column_loop(loop)) continue;
    if (sizes[loop] > 1 && sizes[loop] * plan.column_count() >= least_block) return loop;
    if (sizes[loop] > sizes[longest]) longest = loop;
  }
  return longest;
}

/// A rough count of cycles. It is infinite if an array that is not staged has no stride from column to column.
double estimate(const Arrangement& plan) {
  const Nest& nest = plan.nest;
  const auto columns = static_cast<double>(plan.column_count());
  const double lanes = std::ranges::count(nest.terms, f64, &Term::dtype) > 0 ? 8 : 16;
  double each_vector = 0.5 * nest.cost(), each_row = 2, least_row = 0, once = 0;
  for (const Term& term : nest.terms) {
    if (term.access == Term::absent) continue;
    const ArrayAccess& access = nest.access_of(term);
    const std::optional<int64_t> stride = column_stride(plan, access);
    const bool is_staged = term.kind != Term::Kind::store && plan.is_staged(access);
    const bool picks_elements = term.index != Term::absent && column_stride(plan, nest.reads[term.index]) != 0;
    if (plan.column_loops > 1 && (picks_elements || (!stride && !is_staged))) return INFINITY;
    if (term.number == 0) each_row += 0.3;
    if (is_staged) once += 200 + static_cast<double>(product(plan.staged_sizes(access)));
    if (picks_elements) {
      each_row += 3 * columns;
    } else if (stride == 0) {
      each_row += term.writes() ? 4 : 0.5;
    } else if (stride != 1 && !is_staged) {
      each_row += (term.kind == Term::Kind::load ? 0.5 : 1) * columns;
    } else {
      each_vector += term.kind == Term::Kind::accumulate ? 3 : 0.5;
      // Each row then waits for the store of the one before.
      if (term.kind == Term::Kind::accumulate && nest.reduces(access, plan.rows)) least_row = 12;
    }
  }
  return once + static_cast<double>(nest.count()) / columns *
                    std::max(least_row, each_row + std::ceil(columns / lanes) * each_vector);
}

/// The nest is in memory order.
Arrangement best_columns(const Nest& nest, int64_t unrolling) {
  if (nest.sizes.size() < 2) {
    const bool has_loop = !nest.sizes.empty();
    return {remapped(nest, {{1, nest.count()}, {{-1}, {has_loop ? 0 : -1}}}), 0, 1, 1, unrolling};
  }
  const size_t rank = nest.sizes.size();
  std::optional<Arrangement> best;
  double least = INFINITY;
  const auto consider = [&](Arrangement& plan) {
    plan.rows = row_loop(plan);
    const double cycles = estimate(plan);
    if (cycles < least) {
      least = cycles;
      best = plan;
    }
  };
  Arrangement plan{nest, 0, 0, 1, unrolling};
  for (plan.columns = rank; plan.columns-- > 0;) consider(plan);
  int64_t inner = nest.sizes.back();
  for (size_t loop = rank - 1; loop-- > 0 && inner < wanted_columns / 2 && nest.count() >= 4 * least_block;
       inner *= nest.sizes[loop]) {
    if (loop > 0 && inner * nest.sizes[loop] <= most_merged_columns) {
      plan = {nest, 0, loop, rank - loop, unrolling};
      consider(plan);
    }
    // Of the ways to take in a part of the loop, the one with the most columns is tried.
    int64_t part = std::min(wanted_columns / inner, nest.sizes[loop] / 2);
    while (part > 1 && nest.sizes[loop] % part != 0) --part;
    if (part < 2) continue;
    plan = {with_loop_split(nest, loop, part), 0, loop + 1, rank - loop, unrolling};
    consider(plan);
  }
  return std::move(best).value();
}

}  // namespace

int64_t Arrangement::column_count() const {
  int64_t count = 1;
  for (size_t loop = columns; is_column_loop(loop); ++loop) count *= nest.sizes[loop];
  return count;
}

Sizes Arrangement::staged_sizes(const ArrayAccess& access) const {
  Sizes sizes = nest.sizes;
  for (size_t loop = 0; loop < sizes.size(); ++loop) {
    if (access.strides[loop] == 0 && !is_column_loop(loop)) sizes[loop] = 1;
  }
  return sizes;
}

bool Arrangement::is_staged(const ArrayAccess& access) const {
  const std::optional<int64_t> stride = column_stride(*this, access);
  return stride != 0 && stride != 1 && (access.length == 1 || unrolling > 1) &&
         4 * product(staged_sizes(access)) * access.length <= nest.count() * unrolling;
}

Arrangement arranged(const Nest& given) {
  const Nest nest = in_memory_order(without_idle_accumulations(given));
  Arrangement best = best_columns(nest, 1);
  const auto has_row = [](const ArrayAccess* access) { return access->length != 1; };
  if (nest.count() < least_unrolled_count || std::ranges::any_of(nest.accesses(), has_row) ||
      std::ranges::any_of(
          nest.terms, [](const Term& term) { return term.index != Term::absent || term.initial != Term::absent; })) {
    return best;
  }
  // A total that several iterations meet in is then loaded and stored once for all of them.
  for (size_t loop = 0; loop < nest.sizes.size(); ++loop) {
    const int64_t size = nest.sizes[loop];
    int64_t count =
        std::min(size <= 2 * usual_unrolling ? size : usual_unrolling, most_unrolled_terms / std::ssize(nest.terms));
    while (count > 1 && size % count != 0) --count;
    if (count < 2 ||
        std::ranges::none_of(nest.writes, [&](const ArrayAccess& write) { return nest.reduces(write, loop); }))
      continue;
    Arrangement other = best_columns(with_fewest_loops(without_idle_accumulations(unrolled(nest, loop, count))), count);
    if (estimate(other) < 0.9 * estimate(best)) best = std::move(other);
  }
  return best;
}

}  // namespace weft::detail::cpu
