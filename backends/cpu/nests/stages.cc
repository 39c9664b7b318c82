#include "weft/backends/cpu/nests/stages.h"

#include <algorithm>

#include "weft/backends/machine/arithmetic.h"

namespace weft::detail::cpu {

Stages stages_of(const Nest& nest, bool compiles) {
  const auto count = [&](DType dtype) { return std::ranges::count(nest.terms, dtype, &Term::dtype); };
  Stages stages{count(f64) > count(f32) ? f64 : f32, {}};
  std::vector<size_t> stage_of(nest.terms.size());
  const auto is_compiled = [&](const Term& term) {
    const int32_t last = term.used().back();
    if (term.kind == Term::Kind::compute)
      return machine::is_arithmetic(term.op, nest.terms[last].dtype, term.dtype, stages.dtype);
    if (!has_plain_rows(nest, term)) return false;
    if (term.kind == Term::Kind::accumulate) return term.dtype == stages.dtype;
    return is_fetched(nest.terms[last]) ? term.dtype == stages.dtype : Stages::is_compiled(stage_of[last]);
  };
  size_t latest_load = 0;
  for (int32_t t = 0; t < std::ssize(nest.terms); ++t) {
    const Term& term = nest.terms[t];
    if (is_fetched(term)) continue;
    // An output may lie over an input, so no store overtakes the use of a load.
    size_t& stage = stage_of[t] = term.kind == Term::Kind::store ? latest_load : 0;
    for (const int32_t operand : term.used()) stage = std::max(stage, stage_of[operand]);
    if (Stages::is_compiled(stage) != (compiles && is_compiled(term))) ++stage;
    for (const int32_t operand : term.used()) {
      if (nest.terms[operand].kind == Term::Kind::load) latest_load = std::max(latest_load, stage);
    }
    stages.terms.resize(std::max(stages.terms.size(), stage + 1));
    stages.terms[stage].push_back(t);
  }
  return stages;
}

}  // namespace weft::detail::cpu
