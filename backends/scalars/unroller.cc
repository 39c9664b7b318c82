#include "weft/backends/scalars/unroller.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "weft/backends/loops/step_nests.h"
#include "weft/core/tensor/sizes.h"
#include "weft/ops/create/constants_op.h"
#include "weft/ops/linalg/solve_op.h"

namespace weft::detail::scalars {
namespace {

// Of one step, for each member. Most of a Jacobian's elements are zeros, which cost nothing.
constexpr int64_t most_elements = 4096, most_iterations = 16384, most_statements = 512, largest_matrix = 8;
// Of constants and views that are made of others.
constexpr int most_depth = 48;
// In statements, of which a core runs about two in a cycle.
constexpr double cost_of_kernel = 160, cost_of_fused_op = 40, lanes = 8;

bool has_numbers(DType dtype) {
  return dtype == f32 || dtype == f64 || dtype == boolean || dtype == i32 || dtype == i64;
}

}  // namespace

bool Unroller::add(const Step& step) {
  const int32_t size = code_.size();
  const size_t journal = journal_.size(), arrays = arrays_.size();
  const double cost = cost_of_kernels_;
  const Code::Zeros zeros = code_.zeros;
  const int depth = depth_++;
  bool has_run = true;
  try {
    run(top_, step);
  } catch (const NotTiny&) {
    has_run = false;
    code_.rewind(size);
    for (; journal_.size() > journal; journal_.pop_back()) {
      top_.known.erase(journal_.back());
      looked_through_.erase(journal_.back());
    }
    arrays_.resize(arrays);
    cost_of_kernels_ = cost;
  }
  code_.zeros = zeros;
  depth_ = depth;
  return has_run;
}

void Unroller::look_through(SlotId slot) {
  const Slot& seen = top_.schedule.slots[slot];
  if (!seen.constant && seen.array.count() / members_ > most_statements) return;
  if (facts_.transparent[slot] == nullptr || depth_ > most_depth || !looked_through_.insert(slot).second) return;
  const double cost = cost_of_kernels_;
  add(*facts_.transparent[slot]);
  cost_of_kernels_ = cost;
}

int32_t Unroller::array_of(const Memory& memory) {
  for (auto [found, last] = arrays_by_slot_.equal_range(memory.argument); found != last && !memory.is_row; ++found) {
    if (found->second >= std::ssize(arrays_)) continue;
    const Memory& known = arrays_[found->second];
    if (known.argument == memory.argument && !known.is_row && known.member_stride == memory.member_stride)
      return found->second;
  }
  arrays_.push_back(memory);
  return arrays_by_slot_.emplace(memory.argument, arrays_.size() - 1)->second;
}

size_t Unroller::position_in(const Elements& elements, int64_t place, int64_t member_stride) const {
  insist(elements.member_stride == member_stride);
  if (member_stride == 0) return place;
  insist(place / member_stride % members_ == 0);
  return place / member_stride / members_ * member_stride + place % member_stride;
}

Number Unroller::element(Scope& scope, SlotId id, int64_t place, int64_t member_stride) {
  if (const auto found = scope.known.find(id); found != scope.known.end()) {
    const Elements& elements = found->second;
    // A constant of the members' size is also in memory.
    const bool fits = elements.member_stride == member_stride || &scope != &top_ || !scope.schedule.slots[id].constant;
    if (fits) return elements.numbers[position_in(elements, place, member_stride)];
  }
  const Slot& slot = scope.schedule.slots[id];
  const DType dtype = slot.array.dtype;
  insist(has_numbers(dtype) && std::in_range<int32_t>(slot.array.count() * size_of(dtype)) && member_stride >= 0);
  if (slot.buffer != none && scope.schedule.buffers[slot.buffer].constant && member_stride == 0) {
    int64_t bits = 0;
    std::memcpy(&bits, scope.schedule.buffers[slot.buffer].constant->bytes().data() + place * size_of(dtype),
                size_of(dtype));
    return code_.literal(dtype, bits);
  }
  insist(&scope == &top_);
  return code_.load(array_of({id, dtype, false, false, member_stride}), dtype, place);
}

Number& Unroller::result(Scope& scope, SlotId slot, int64_t place, int64_t member_stride) {
  const auto [found, is_new] = scope.known.try_emplace(slot);
  if (is_new) {
    if (&scope == &top_) journal_.push_back(slot);
    const Array& array = scope.schedule.slots[slot].array;
    const int64_t count = array.count() / (member_stride != 0 ? members_ : 1);
    insist(count <= most_elements && has_numbers(array.dtype) && member_stride >= 0);
    found->second = {std::vector<Number>(count, no_number), member_stride};
  }
  return found->second.numbers[position_in(found->second, place, member_stride)];
}

std::vector<Number> Unroller::elements(Scope& scope, SlotId slot) {
  const int64_t count = scope.schedule.slots[slot].array.count();
  insist(count <= most_elements);
  std::vector<Number> numbers(count);
  for (int64_t place = 0; place < count; ++place) numbers[place] = element(scope, slot, place);
  return numbers;
}

void Unroller::store(SlotId slot) {
  const auto found = top_.known.find(slot);
  const size_t arrays = arrays_.size();
  const int64_t stride = found != top_.known.end() ? found->second.member_stride : 0;
  const int32_t array = array_of({slot, top_.schedule.slots[slot].array.dtype, true, false, stride});
  if (std::cmp_less(array, arrays) || found == top_.known.end()) return;
  for (int64_t k = 0; k < std::ssize(found->second.numbers); ++k) {
    code_.store(array, stride != 0 ? k / stride * stride * members_ + k % stride : k, found->second.numbers[k]);
  }
}

void Unroller::run(Scope& scope, const Step& step) {
  insist(step.entry->key.backend == scope.schedule.host && !step.traits().is_users);
  for (size_t k = 0; step.subgraphs && k < step.subgraphs->bodies.size(); ++k) {
    const Schedule& body = step.subgraphs->bodies[k];
    for (const Step& inner : body.steps) insist(body.slots[inner.outputs[0]].array.count() <= most_elements);
  }
  int64_t operands = 0, in_memory = 0;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (!step.reads(i)) continue;
    if (&scope == &top_) look_through(step.inputs[i]);
    if (const auto found = scope.known.find(step.inputs[i]); found != scope.known.end()) {
      operands += std::ssize(found->second.numbers);
    } else if (const Slot& slot = scope.schedule.slots[step.inputs[i]]; !slot.constant) {
      in_memory += slot.array.count() / members_;
    }
  }
  if (step.subgraphs) return run_control_flow(scope, step);
  KernelSetup setup = scope.schedule.setup_of(step, 1);
  for (auto* arrays : {&setup.inputs, &setup.outputs}) {
    for (Array& array : *arrays) array.strides = row_major_strides(array.sizes);
  }
  if (std::ranges::none_of(setup.outputs, [](const Array& output) { return output.present && output.count() > 0; }))
    return;
  code_.zeros = step.origin.backward ? Code::Zeros::strong : Code::Zeros::guarded;
  const int32_t before = code_.size();
  const auto count = static_cast<double>(setup.outputs[0].count()) / static_cast<double>(members_);
  // For many members, a kernel costs what its loops do, and those are short.
  const double call = members_ > 1                                                              ? lanes * count
                      : step.traits().view != nullptr || step.op.signature().traits.elementwise ? cost_of_fused_op
                                                                                                : cost_of_kernel;
  if (step.op.get_if<Iota>() != nullptr) {
    for (int64_t place = 0; place < setup.outputs[0].count(); ++place)
      result(scope, step.outputs[0], place) = code_.literal(i64, place);
  } else if (step.op.get_if<LinearSystem>() != nullptr || step.op.get_if<Cholesky>() != nullptr) {
    run_factorization(scope, step, setup);
    cost_of_kernels_ += 4 * cost_of_kernel;
    operands += most_statements;
  } else {
    const std::vector<Nest> nests = nests_of(*step.entry, setup);
    insist(!nests.empty());
    for (const Nest& nest : nests) {
      // Dense work on what lies in memory is what vectors are for.
      const int64_t work = nest.count() / members_;
      insist((operands > 0 && in_memory <= most_statements) || step.when != Step::When::each_run ||
             step.traits().view != nullptr ||
             work <= (step.op.signature().traits.elementwise ? 32 : most_statements / 2));
      run_nest(scope, step, nest);
      cost_of_kernels_ += static_cast<double>(work * nest.cost()) / (members_ > 1 ? 1 : lanes);
    }
  }
  insist(code_.size() - before <= most_statements + 2 * operands || step.when != Step::When::each_run);
  cost_of_kernels_ += step.when == Step::When::each_run ? call : 0;
}

int64_t Unroller::member_loop(const Scope& scope, const Step& step, const Nest& nest) const {
  for (int64_t loop = 0; loop < std::ssize(nest.sizes) && members_ > 1; ++loop) {
    const auto agrees = [&](const ArrayAccess& read) {
      const auto found = scope.known.find(step.inputs[read.source]);
      return found == scope.known.end() || found->second.member_stride == read.strides[loop] ||
             scope.schedule.slots[found->first].constant;
    };
    const auto moves = [&](const ArrayAccess& write) { return write.strides[loop] != 0; };
    if (nest.sizes[loop] == members_ && std::ranges::all_of(nest.reads, agrees) &&
        std::ranges::all_of(nest.writes, moves))
      return loop;
  }
  insist(members_ == 1 || depth_ > 1);
  return -1;
}

void Unroller::run_nest(Scope& scope, const Step& step, const Nest& nest) {
  const int64_t members = member_loop(scope, step, nest), rank = std::ssize(nest.sizes);
  Sizes sizes = nest.sizes, at(rank);
  if (members >= 0) sizes[members] = 1;
  const int64_t count = product(sizes);
  insist(count <= most_iterations && (count > 0 || nest.terms.back().kind == Term::Kind::store));
  const auto place_in = [&](const ArrayAccess& access) {
    return std::inner_product(at.begin(), at.end(), access.strides.begin(), access.offset);
  };
  const auto stride_of = [&](const ArrayAccess& access) { return members >= 0 ? access.strides[members] : 0; };
  const auto loaded = [&](const ArrayAccess& access, int64_t in_row = 0) {
    return element(scope, step.inputs[access.source], place_in(access) + in_row * access.step, stride_of(access));
  };
  const auto in_row = [&](const Term& term) {
    if (term.index == Term::absent) return term.number;
    const Statement index = code_[loaded(nest.reads[term.index])];
    const int64_t length = nest.access_of(term).length,
                  given = index.dtype == i32 ? static_cast<int32_t>(index.place) : index.place;
    insist(index.kind == Statement::Kind::literal && given < length && given >= (term.wraps ? -length : 0));
    return given < 0 ? given + length : given;
  };
  // What each element accumulates, by term and place.
  std::map<std::pair<size_t, int64_t>, std::vector<Number>> totals;
  std::vector<Number> values(nest.terms.size());
  const int32_t limit = code_.size() + most_statements + 2 * most_elements;
  for (int64_t iteration = 0; iteration < count; ++iteration) {
    for (size_t t = 0; t < nest.terms.size(); ++t) {
      const Term& term = nest.terms[t];
      std::array<Number, 3> v{no_number, no_number, no_number};
      std::ranges::transform(term.used(), v.begin(), [&](int32_t operand) { return values[operand]; });
      insist(has_numbers(term.dtype));
      if (term.kind == Term::Kind::literal) {
        values[t] = code_.literal(term.dtype, term.number);
      } else if (term.kind == Term::Kind::load) {
        values[t] = loaded(nest.access_of(term), in_row(term));
      } else if (term.kind == Term::Kind::compute) {
        insist(!term.can_fail() || (code_.is_literal(v[1]) && code_[v[1]].place != 0));
        values[t] = code_.compute(term.op, term.dtype, v[0], v[1], v[2]);
      } else if (const ArrayAccess& to = nest.access_of(term); term.kind == Term::Kind::store) {
        result(scope, step.outputs[to.source], place_in(to) + term.number * to.step, stride_of(to)) = v[0];
      } else {
        for (int64_t k = 0; k < to.length && !totals.contains({t, place_in(to) + k * to.step}); ++k) {
          std::vector<Number>& terms = totals[{t, place_in(to) + k * to.step}];
          if (term.initial != Term::absent) terms.push_back(loaded(nest.reads[term.initial], k));
        }
        totals[{t, place_in(to) + in_row(term) * to.step}].push_back(v[0]);
      }
    }
    effort_ += std::ssize(nest.terms);
    insist(code_.size() <= limit);
    for (int64_t loop = rank - 1; loop >= 0 && ++at[loop] == sizes[loop]; --loop) at[loop] = 0;
  }
  for (auto& [key, terms] : totals) {
    const Term& term = nest.terms[key.first];
    const ArrayAccess& to = nest.access_of(term);
    result(scope, step.outputs[to.source], key.second, stride_of(to)) = code_.combine(term.op, std::move(terms));
  }
}

void Unroller::run_factorization(Scope& scope, const Step& step, const KernelSetup& setup) {
  const Array& y = setup.outputs[0];
  const int64_t rank = std::ssize(y.sizes), size = y.sizes[rank - 2];
  // The batch, as a nest whose rows are the matrices.
  Nest batch{{y.sizes.begin(), y.sizes.end() - 2}};
  const auto matrices = [&](size_t source, const Array& array) {
    Strides strides = broadcast_strides(array.sizes, array.strides, rank);
    strides.resize(rank - 2);
    return ArrayAccess{static_cast<int32_t>(source), array.dtype, strides, 0, size * array.sizes.back(), 1};
  };
  for (size_t i = 0; i < setup.inputs.size(); ++i) batch.reads.push_back(matrices(i, setup.inputs[i]));
  const ArrayAccess& to = batch.writes.emplace_back(matrices(0, y));
  const int64_t members = member_loop(scope, step, batch);
  if (members >= 0) batch.sizes[members] = 1;
  insist(size <= largest_matrix && batch.count() * to.length <= most_elements && has_numbers(y.dtype));
  for (int64_t k = 0; k < batch.count(); ++k) {
    std::array<std::vector<Number>, 2> operands;
    for (const ArrayAccess& from : batch.reads) {
      for (int64_t place = 0; place < from.length; ++place) {
        operands[from.source].push_back(element(scope, step.inputs[from.source],
                                                offset_at(k, batch.sizes, from.strides, rank - 2) + place,
                                                members >= 0 ? from.strides[members] : 0));
      }
    }
    int64_t place = offset_at(k, batch.sizes, to.strides, rank - 2);
    for (const Number number : factorized(code_, step.op, size, operands[0], operands[1])) {
      result(scope, step.outputs[0], place++, members >= 0 ? to.strides[members] : 0) = number;
    }
  }
}

}  // namespace weft::detail::scalars
