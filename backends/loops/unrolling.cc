#include "weft/backends/loops/unrolling.h"

#include <map>
#include <utility>

namespace weft::detail {

Nest with_loop_split(const Nest& nest, size_t loop, int64_t inner) {
  LoopMap map{nest.sizes, {}};
  for (int64_t old = 0; old < std::ssize(nest.sizes); ++old) map.loops.push_back({old});
  const auto place = static_cast<int64_t>(loop);
  map.sizes[loop] = inner;
  map.sizes.insert(map.sizes.begin() + place, nest.sizes[loop] / inner);
  map.loops.insert(map.loops.begin() + place, {place, inner});
  return remapped(nest, map);
}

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

}  // namespace weft::detail
