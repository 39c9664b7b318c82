#include "weft/backends/loops/nest.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "weft/core/tensor/sizes.h"
#include "weft/core/tensor/tensor.h"

namespace weft::detail {
namespace {

template <class T>
int32_t position_in(std::vector<T>& list, const T& item, int32_t earliest = 0) {
  const auto position = static_cast<int32_t>(std::find(list.begin() + earliest, list.end(), item) - list.begin());
  if (position == std::ssize(list)) list.push_back(item);
  return position;
}

/// Keeps the marked items, and returns the new position of each.
template <class T>
std::vector<int32_t> keep_marked(std::vector<T>& list, const std::vector<bool>& marks) {
  std::vector<int32_t> positions(list.size());
  int32_t kept = 0;
  for (int32_t k = 0; k < std::ssize(list); ++k) {
    if (!marks[k]) continue;
    if (kept != k) list[kept] = std::move(list[k]);
    positions[k] = kept++;
  }
  list.erase(list.begin() + kept, list.end());
  return positions;
}

std::string element_text(const Nest& nest, char array, const ArrayAccess& access, const Term* term = nullptr) {
  std::vector<std::string> parts;
  for (size_t loop = 0; loop < access.strides.size(); ++loop) {
    const int64_t stride = access.strides[loop];
    if (stride != 0) parts.push_back(stride == 1 ? message("i{}", loop) : message("{} i{}", stride, loop));
  }
  if (term != nullptr && term->index != Term::absent) {
    parts.push_back(message("{} {}", access.step, element_text(nest, 'x', nest.reads[term->index])));
  }
  const int64_t offset = access.offset + (term != nullptr ? term->number * access.step : 0);
  if (offset != 0 || parts.empty()) parts.push_back(std::to_string(offset));
  return message("{}{}[{}]", std::string(1, array), access.source, join(parts, " + "));
}

std::string term_text(const Nest& nest, size_t position) {
  const Term& term = nest.terms[position];
  if (term.writes()) {
    const std::string how = term.kind == Term::Kind::store ? "" : std::string(row_of(term.op).name);
    return message("{} {}= v{}", element_text(nest, 'y', nest.access_of(term), &term), how, term.operands[0]);
  }
  const std::string name = message("v{}: {}", position, short_name(term.dtype));
  if (term.kind == Term::Kind::load) return name + " = " + element_text(nest, 'x', nest.access_of(term), &term);
  if (term.kind == Term::Kind::literal) {
    Tensor number(term.dtype, {});
    std::memcpy(number.bytes().data(), &term.number, std::min(number.bytes().size(), sizeof(term.number)));
    return message("{} = {}", name, number.at(0));
  }
  std::vector<std::string> operands;
  for (const int32_t operand : term.used()) operands.push_back(message("v{}", operand));
  return message("{} = {}({})", name, row_of(term.op).name, join(operands));
}

}  // namespace

int32_t Nest::add(const Term& term) { return position_in(terms, term, std::ranges::max(term.operands) + 1); }
int32_t Nest::read(const ArrayAccess& access) { return position_in(reads, access); }
int32_t Nest::write(const ArrayAccess& access) { return position_in(writes, access); }

int32_t Nest::compute(ScalarOp op, DType dtype, const std::vector<int32_t>& operands) {
  Term term{Term::Kind::compute, dtype, op};
  std::ranges::copy(operands, term.operands.begin());
  return add(term);
}

int32_t Nest::converted(int32_t value, DType dtype) {
  return terms[value].dtype == dtype ? value : compute(ScalarOp::cast, dtype, {value});
}

Term& Nest::store(const ArrayAccess& access, int32_t value) {
  return terms.emplace_back(
      Term{Term::Kind::store, terms[value].dtype, {}, {value, Term::absent, Term::absent}, write(access)});
}

Term& Nest::accumulate(const ArrayAccess& access, int32_t value, ScalarOp op) {
  Term& term = store(access, value);
  term.kind = Term::Kind::accumulate;
  term.op = op;
  return term;
}

ArrayAccess Nest::access(size_t source, DType dtype, Strides strides) const {
  for (size_t loop = 0; loop < sizes.size(); ++loop) {
    if (sizes[loop] == 1) strides[loop] = 0;
  }
  return {static_cast<int32_t>(source), dtype, std::move(strides)};
}

std::vector<const ArrayAccess*> Nest::accesses() const {
  std::vector<const ArrayAccess*> all;
  all.reserve(reads.size() + writes.size());
  for (const auto* list : {&reads, &writes}) {
    for (const ArrayAccess& access : *list) all.push_back(&access);
  }
  return all;
}

int64_t Nest::count() const { return product(sizes); }

int64_t Nest::footprint(const ArrayAccess& access) const {
  int64_t elements = access.length;
  for (size_t loop = 0; loop < sizes.size(); ++loop) elements *= access.strides[loop] != 0 ? sizes[loop] : 1;
  return elements;
}

int Nest::cost() const {
  constexpr int cost_of_indexing = 3;
  int total = 0;
  for (const Term& term : terms) {
    if (term.kind == Term::Kind::compute || term.kind == Term::Kind::accumulate) total += row_of(term.op).cost;
    if (term.index != Term::absent) total += cost_of_indexing;
  }
  return total;
}

void Nest::prune() {
  std::vector<bool> is_live(terms.size()), is_read(reads.size()), is_written(writes.size());
  for (size_t t = terms.size(); t-- > 0;) {
    const Term& term = terms[t];
    if (!is_live[t] && !term.writes()) continue;
    is_live[t] = true;
    for (const int32_t operand : term.used()) is_live[operand] = true;
    if (term.access != Term::absent) (term.writes() ? is_written : is_read)[term.access] = true;
    for (const int32_t other : {term.index, term.initial}) {
      if (other != Term::absent) is_read[other] = true;
    }
  }
  const std::vector<int32_t> values = keep_marked(terms, is_live), new_reads = keep_marked(reads, is_read),
                             new_writes = keep_marked(writes, is_written);
  const auto renumber = [](int32_t& position, const std::vector<int32_t>& positions) {
    if (position != Term::absent) position = positions[position];
  };
  for (Term& term : terms) {
    for (int32_t& operand : term.operands) renumber(operand, values);
    renumber(term.access, term.writes() ? new_writes : new_reads);
    renumber(term.index, new_reads);
    renumber(term.initial, new_reads);
  }
}

Nest remapped(const Nest& nest, const LoopMap& map) {
  Nest result{map.sizes, nest.reads, nest.writes, nest.terms};
  for (auto* list : {&result.reads, &result.writes}) {
    for (ArrayAccess& access : *list) {
      Strides strides(map.loops.size());
      for (size_t loop = 0; loop < strides.size(); ++loop) {
        const auto [old, factor] = map.loops[loop];
        if (old >= 0 && map.sizes[loop] != 1) strides[loop] = factor * access.strides[old];
      }
      for (size_t old = 0; old < map.origin.size(); ++old) access.offset += map.origin[old] * access.strides[old];
      access.strides = std::move(strides);
    }
  }
  return result;
}

Nest with_fewest_loops(const Nest& nest) {
  const std::vector<const ArrayAccess*> accesses = nest.accesses();
  LoopMap map;
  for (int64_t loop = 0; loop < std::ssize(nest.sizes); ++loop) {
    const int64_t size = nest.sizes[loop];
    if (size == 1) continue;
    const bool continues = !map.loops.empty() && std::ranges::all_of(accesses, [&](const ArrayAccess* access) {
      return access->strides[map.loops.back().old] == size * access->strides[loop];
    });
    if (continues) {
      map.sizes.back() *= size;
      map.loops.back().old = loop;
    } else {
      map.sizes.push_back(size);
      map.loops.push_back({loop});
    }
  }
  return remapped(nest, map);
}

std::string to_string(const Nest& nest) {
  std::vector<std::string> loops;
  loops.reserve(nest.sizes.size());
  for (size_t loop = 0; loop < nest.sizes.size(); ++loop) loops.push_back(message("i{} < {}", loop, nest.sizes[loop]));
  std::string text = loops.empty() ? "once:\n" : message("for {}:\n", join(loops));
  for (size_t t = 0; t < nest.terms.size(); ++t) text += message("  {}\n", term_text(nest, t));
  return text;
}

Term identity_of(ScalarOp op, DType dtype) {
  Term term{Term::Kind::literal, dtype};
  if (op == ScalarOp::add) return term;
  // The imaginary part of a complex one is the zeros beyond its real part.
  visit_dtype(real_dtype(dtype), [&]<class T>(T) {
    if constexpr (Ordered<T>) {
      using Limits = std::numeric_limits<T>;
      T number = 1;
      if (op == ScalarOp::minimum) number = Limits::has_infinity ? Limits::infinity() : Limits::max();
      if (op == ScalarOp::maximum) number = Limits::has_infinity ? T(0 - Limits::infinity()) : Limits::lowest();
      std::memcpy(&term.number, &number, sizeof(T));
    }
  });
  return term;
}

}  // namespace weft::detail
