// Prepares a NestKernel.

#include <algorithm>
#include <cmath>
#include <map>

#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/cpu/nests/nest_kernel.h"
#include "weft/backends/cpu/nests/stage_compiler.h"
#include "weft/core/tensor/sizes.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

Strides with_row(const ArrayAccess& access) {
  Strides strides = access.strides;
  strides.push_back(access.step);
  return strides;
}

/// A nest without iterations only starts its totals, as one does that accumulates identities.
Nest with_identities(const Nest& nest) {
  Nest result{nest.sizes, nest.reads, nest.writes};
  for (size_t loop = 0; loop < nest.sizes.size(); ++loop) {
    if (std::ranges::all_of(nest.writes, [&](const ArrayAccess& write) { return write.strides[loop] == 0; }))
      result.sizes[loop] = 1;
  }
  for (const Term& term : nest.terms) {
    if (term.writes())
      result.accumulate(nest.access_of(term), result.add(identity_of(term.op, term.dtype)), term.op).initial =
          term.initial;
  }
  result.prune();
  return result;
}

}  // namespace

class NestKernel::Builder {
 public:
  Builder(NestKernel& kernel, const Nest& nest, int threads, bool machine_code)
      : kernel_(kernel), plan_(arranged(nest)), nest_(plan_.nest), threads_(threads), machine_code_(machine_code) {}

  void run(std::span<const Origin> sites) {
    kernel_.rows_ = plan_.rows;
    kernel_.columns_ = plan_.columns;
    kernel_.sizes_ = nest_.sizes;
    kernel_.sizes_.resize(nest_.sizes.size() + 1 - plan_.column_loops);
    kernel_.sizes_[plan_.columns] = plan_.column_count();
    share_out();
    for (const ArrayAccess& access : nest_.reads) add_place(Place::Kind::input, access);
    for (const ArrayAccess& access : nest_.writes) add_place(Place::Kind::output, access);
    Nest body = nest_;
    pack_inputs(body);
    for (Term& term : body.terms) {
      if (term.kind == Term::Kind::accumulate && term.number == 0) add_accumulation(body, term);
    }
    add_program(body, sites);
    kernel_.starts_offset_ = kernel_.task_bytes_;
    const auto starts = static_cast<int64_t>((kernel_.sizes_.size() + 1) * kernel_.places_.size() * sizeof(void*));
    kernel_.program_offset_ = kernel_.starts_offset_ + round_up(starts, storage_alignment);
    add_totals();
    kernel_.is_one_block_ = kernel_.steps_ == kernel_.sizes_ && kernel_.team_.tasks() == 1 &&
                            std::ranges::none_of(accumulations_, &Accumulation::is_staged);
  }

 private:
  /// An accumulation, whatever the share.
  struct Accumulation {
    Term term;
    size_t level, place;
    ArrayAccess kept;  ///< Where it runs: in its target, or else in scratch memory.
    bool is_staged, is_shared;
    size_t target = place;
    std::optional<size_t> initial{};
  };

  /// Takes the outermost loop that divides evenly, and that leaves tasks no large totals to add up.
  void share_out() {
    const Sizes& sizes = kernel_.sizes_;
    const double work = static_cast<double>(nest_.count()) * std::max(1, nest_.cost());
    const int tasks = Team(threads_, work, threads_).tasks();
    double least = INFINITY;
    for (size_t loop = 0; loop < sizes.size() && tasks > 1; ++loop) {
      if (loop == plan_.columns && plan_.column_loops > 1) continue;
      const int64_t units = ceil_div(sizes[loop], granule(loop));
      double time = static_cast<double>(ceil_div(units, tasks)) / static_cast<double>(units) *
                    (1 + 0.1 * static_cast<double>(loop));
      for (const ArrayAccess& access : nest_.writes) {
        if (nest_.reduces(access, loop))
          time += static_cast<double>(nest_.footprint(access)) / static_cast<double>(nest_.count() * plan_.unrolling);
      }
      if (time < least) {
        least = time;
        kernel_.split_ = loop;
      }
    }
    const size_t split = kernel_.split_;
    kernel_.team_ = Team(threads_, work, ceil_div(sizes[split], granule(split)));
    for (int task = 0; task < kernel_.team_.tasks(); ++task) {
      kernel_.shares_.push_back({kernel_.team_.share(task, sizes[split], granule(split)), {}});
    }
  }

  int64_t granule(size_t loop) const { return loop == plan_.columns ? column_granule : 1; }

  Place place_of(Place::Kind kind, const ArrayAccess& access) const {
    const int64_t bytes = size_of(access.dtype);
    Place place{kind, access.source, access.offset * bytes, access.strides};
    place.strides[plan_.columns] = place.strides[plan_.columns + plan_.column_loops - 1];
    place.strides.resize(kernel_.sizes_.size());
    for (int64_t& stride : place.strides) stride *= bytes;
    return place;
  }
  size_t add_place(Place::Kind kind, const ArrayAccess& access) {
    kernel_.places_.push_back(place_of(kind, access));
    return kernel_.places_.size() - 1;
  }

  /// An array of these sizes in scratch memory. Its columns are contiguous.
  ArrayAccess staged(int64_t& scratch_bytes, DType dtype, const Sizes& sizes, int64_t length) const {
    ArrayAccess access{0, dtype, Strides(sizes.size()), scratch_bytes / size_of(dtype), length};
    int64_t count = 1;
    for (const bool of_columns : {true, false}) {
      for (size_t loop = sizes.size(); loop-- > 0;) {
        if (plan_.is_column_loop(loop) == of_columns && sizes[loop] != 1)
          access.strides[loop] = std::exchange(count, count * sizes[loop]);
      }
    }
    access.step = length != 1 ? count : 0;
    scratch_bytes += round_up(count * length * size_of(dtype), storage_alignment);
    return access;
  }

  void pack_inputs(Nest& body) {
    for (int32_t read = 0; read < std::ssize(nest_.reads); ++read) {
      const ArrayAccess& access = nest_.reads[read];
      const auto takes = [&](const Term& term) {
        return term.index == read || (term.kind == Term::Kind::load && term.access == read);
      };
      if (!plan_.is_staged(access) || std::ranges::none_of(nest_.terms, takes)) continue;
      Sizes sizes = plan_.staged_sizes(access);
      body.reads[read] = staged(kernel_.shared_bytes_, access.dtype, sizes, access.length);
      const Place packed = place_of(Place::Kind::shared_scratch, body.reads[read]);
      sizes.push_back(access.length);
      kernel_.packings_.push_back(
          {std::exchange(kernel_.places_[read], packed),
           packed.offset,
           {sizes, with_row(body.reads[read]), with_row(access), size_of(access.dtype), threads_}});
    }
  }

  /// The sizes of the totals that exist at once, if a task has `share` iterations of its loop.
  Sizes live_sizes(const ArrayAccess& target, size_t level, int64_t share) const {
    Sizes sizes = nest_.sizes;
    if (kernel_.team_.tasks() > 1) sizes[kernel_.split_] = share;
    for (size_t loop = 0; loop < sizes.size(); ++loop) {
      const bool is_spread = plan_.is_column_loop(loop) && plan_.is_staged(target);
      if (loop < level || (target.strides[loop] == 0 && !is_spread)) sizes[loop] = 1;
    }
    return sizes;
  }

  void add_accumulation(Nest& body, const Term& term) {
    const ArrayAccess& target = nest_.access_of(term);
    const bool is_shared = kernel_.team_.tasks() > 1 && nest_.reduces(target, kernel_.split_);
    size_t level = 0;
    while (!is_shared && level < std::min(plan_.rows, plan_.columns) && !nest_.reduces(target, level)) ++level;
    // A block's row keeps its digits, and so counts as one term.
    int64_t terms = 1, columns = 1;
    for (size_t loop = 0; loop < nest_.sizes.size(); ++loop) {
      if (nest_.reduces(target, loop))
        (plan_.is_column_loop(loop) && term.index == Term::absent ? columns : terms) *= nest_.sizes[loop];
    }
    if (!plan_.is_staged(target)) terms *= ceil_div(columns, column_granule);
    const bool is_long = term.op == ScalarOp::add && terms > 2 * short_sum;
    const DType dtype = is_long && term.dtype == f32 ? f64 : is_long && term.dtype == c64 ? c128 : term.dtype;
    const bool is_staged = is_shared || dtype != target.dtype || plan_.is_staged(target);
    Accumulation sum{term, level, nest_.reads.size() + term.access, target, is_staged, is_shared};
    if (is_staged) {
      const auto longest = std::ranges::max(kernel_.shares_, {}, [](const Share& share) { return share.range.size(); });
      sum.kept = body.writes[term.access] =
          staged(kernel_.task_bytes_, dtype, live_sizes(target, level, longest.range.size()), target.length);
      kernel_.places_[sum.place] = place_of(Place::Kind::task_scratch, sum.kept);
      sum.target = add_place(Place::Kind::output, target);
    }
    if (term.initial != Term::absent) sum.initial = add_place(Place::Kind::input, nest_.reads[term.initial]);
    accumulations_.push_back(sum);
  }

  void add_program(const Nest& body, std::span<const Origin> sites) {
    const auto rows = static_cast<int64_t>(plan_.rows),
               last_column = static_cast<int64_t>(plan_.columns + plan_.column_loops - 1);
    Nest plane = remapped(body, {{kernel_.sizes_[rows], plan_.column_count()}, {{rows}, {last_column}}});
    if (plan_.column_count() == 1) {
      for (ArrayAccess& access : plane.writes) access.strides[1] = 1;
    }
    const bool has_inner_loops = std::min(plan_.rows, plan_.columns) + 2 < kernel_.sizes_.size();
    kernel_.program_ = block_program(plane, sites, has_inner_loops, machine_code_ ? machine::host_target() : nullptr);
    kernel_.steps_.assign(kernel_.sizes_.size(), 1);
    kernel_.steps_[plan_.rows] = kernel_.program_.rows;
    kernel_.steps_[plan_.columns] = kernel_.program_.columns;
    for (size_t loop = 0; loop < kernel_.sizes_.size(); ++loop) {
      for (const Place& place : kernel_.places_)
        kernel_.advances_.push_back(place.strides[loop] * kernel_.steps_[loop]);
    }
  }

  void add_totals() {
    kernel_.task_bytes_ = kernel_.program_offset_ + kernel_.program_.scratch_bytes;
    std::map<int64_t, std::shared_ptr<std::vector<Total>>> by_share;
    for (Share& share : kernel_.shares_) {
      std::shared_ptr<std::vector<Total>>& totals = by_share[share.range.size()];
      if (!totals) {
        totals = std::make_shared<std::vector<Total>>();
        for (const Accumulation& sum : accumulations_) totals->push_back(total_of(sum, share.range.size()));
      }
      share.totals = totals;
    }
  }

  Total total_of(const Accumulation& sum, int64_t share) {
    const ArrayAccess& target = nest_.access_of(sum.term);
    Nest flush{live_sizes(target, sum.level, share)};
    flush.sizes.push_back(target.length);
    flush.sizes.push_back(sum.is_shared ? kernel_.team_.tasks() : 1);
    const auto spread = [&](size_t source, const ArrayAccess& access, int64_t task_stride = 0) {
      Strides strides = with_row(access);
      strides.push_back(task_stride);
      return flush.access(source, access.dtype, strides);
    };
    const bool has_initial = sum.term.initial != Term::absent;
    const ArrayAccess kept = spread(0, sum.kept, kernel_.task_bytes_ / size_of(sum.kept.dtype));
    const ArrayAccess initial = has_initial ? spread(1, nest_.reads[sum.term.initial]) : kept;
    Sizes one_copy = flush.sizes;
    one_copy.back() = 1;
    Total total{sum.level,
                sum.place,
                sum.target,
                sum.initial,
                {identity_of(sum.term.op, sum.kept.dtype).number},
                {one_copy, kept.strides, has_initial && !sum.is_staged ? initial.strides : Strides(one_copy.size()),
                 size_of(kept.dtype)}};
    if (!sum.is_staged) return total;
    const int32_t value = flush.converted(flush.load(kept), sum.term.dtype),
                  start = has_initial ? flush.read(initial) : Term::absent;
    flush.accumulate(spread(0, target), value, sum.term.op).initial = start;
    total.flush = std::make_shared<const NestKernel>(flush, sum.is_shared ? threads_ : 1, machine_code_);
    total.is_shared = sum.is_shared;
    kernel_.flush_bytes_ = std::max(kernel_.flush_bytes_, total.flush->scratch_bytes());
    return total;
  }

  NestKernel& kernel_;
  Arrangement plan_;
  const Nest& nest_;
  int threads_;
  bool machine_code_;
  std::vector<Accumulation> accumulations_;
};

NestKernel::NestKernel(const Nest& nest, int threads, bool machine_code, std::span<const Origin> sites) {
  Builder(*this, nest.count() == 0 ? with_identities(nest) : nest, threads, machine_code).run(sites);
}

}  // namespace weft::detail::cpu
