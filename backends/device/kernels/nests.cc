// Loop nests as kernels. A work item takes one iteration of the loops that are kept, and a part of those that are
// reduced. Parts are combined by further passes and not by atomics, so that results repeat to the bit.

#include <algorithm>

#include "weft/backends/device/kernels/kernels.h"
#include "weft/backends/loops/joining.h"
#include "weft/backends/loops/op_nests.h"
#include "weft/core/tensor/sizes.h"

namespace weft::detail::device {
namespace {

std::string identity(ScalarOp op, DType dtype) {
  if (op == ScalarOp::add || op == ScalarOp::multiply) return literal(op == ScalarOp::multiply ? 1 : 0, dtype);
  const bool lowest = op == ScalarOp::maximum;
  if (is_float(dtype)) return lowest ? "-INFINITY" : "INFINITY";
  if (dtype == boolean || dtype == u8) return lowest ? "0" : dtype == u8 ? "255" : "1";
  return message(lowest ? "-(LARGEST_I64 >> {}) - 1" : "LARGEST_I64 >> {}", 64 - 8 * size_of(dtype));
}

/// A nest's loops, apart. Each half has the strides of the largest array, and then those of every access.
struct SplitLoops {
  LoopNest kept, reduced;

  explicit SplitLoops(const Nest& nest) {
    std::vector<const ArrayAccess*> accesses = nest.accesses();
    const auto footprint = [&](const ArrayAccess* access) {
      return nest.footprint(*access) / std::max<int64_t>(access->length, 1);
    };
    const ArrayAccess* largest = *std::ranges::max_element(accesses.rbegin(), accesses.rend(), {}, footprint);
    accesses.insert(accesses.begin(), largest);
    const auto total = std::ranges::find(nest.terms, Term::Kind::accumulate, &Term::kind);
    kept.strides.resize(accesses.size());
    reduced.strides.resize(accesses.size());
    for (size_t loop = 0; loop < nest.sizes.size(); ++loop) {
      LoopNest& half = total != nest.terms.end() && nest.reduces(nest.access_of(*total), loop) ? reduced : kept;
      half.sizes.push_back(nest.sizes[loop]);
      for (size_t k = 0; k < accesses.size(); ++k) half.strides[k].push_back(accesses[k]->strides[loop]);
    }
    kept = collapsed(kept);
    reduced = collapsed(reduced);
  }
};

class NestWriter {
 public:
  NestWriter(KernelSetup& setup, const Nest& nest, const NestMemory& memory)
      : setup_(setup),
        nest_(nest),
        memory_(memory),
        loops_(nest),
        results_(product(loops_.kept.sizes)),
        length_(product(loops_.reduced.sizes)),
        parts_(parts_for(length_, results_)),
        source_(setup, results_ * parts_) {}

  Launch run() && {
    const bool reduces = std::ranges::count(nest_.terms, Term::Kind::accumulate, &Term::kind) > 0;
    declare_arrays();
    reduces ? open_reduced_loop() : void(offsets_ = source_.offsets("item", loops_.kept));
    for (size_t t = 0; t < nest_.terms.size(); ++t) add_term(t, nest_.terms[t]);
    if (!reduces) return source_.finish();
    source_.text("}");
    Nest rest{loops_.kept.sizes};
    rest.sizes.push_back(parts_);
    NestMemory rest_memory{{}, memory_.writes};
    for (size_t t = 0; t < nest_.terms.size(); ++t) {
      if (nest_.terms[t].kind == Term::Kind::accumulate) store_total(t, nest_.terms[t], rest, rest_memory);
    }
    Launch first = source_.finish();
    return parts_ == 1 ? first : in_sequence({std::move(first), run_nest(setup_, rest, rest_memory)});
  }

 private:
  /// Elements that are only moved go as bits, which a device can do for any dtype.
  bool only_moves() const {
    return std::ranges::all_of(
        nest_.terms, [](const Term& term) { return term.kind == Term::Kind::load || term.kind == Term::Kind::store; });
  }

  void declare_arrays() {
    const auto declare = [&](char letter, const std::vector<ArrayAccess>& accesses,
                             const std::vector<Memory>& memories) {
      for (int32_t k = 0; k < std::ssize(accesses); ++k) {
        const Memory memory = memories[accesses[k].source].shifted(accesses[k].offset);
        const bool is_index = letter == 'x' && std::ranges::count(nest_.terms, k, &Term::index) > 0;
        source_.buffer(letter + std::to_string(k), only_moves() && !is_index ? memory.as_bits() : memory);
      }
    };
    declare('x', nest_.reads, memory_.reads);
    declare('y', nest_.writes, memory_.writes);
  }

  void open_reduced_loop() {
    source_.numbers({{"results", results_}, {"parts", parts_}, {"size", length_}});
    // Neighbouring items read neighbouring elements.
    source_.text(parts_ > 1 && loops_.reduced.strides[0].back() == 1
                     ? "const Index result = item / parts, part = item % parts;"
                     : "const Index result = item % results, part = item / results;");
    const std::vector<std::string> starts = source_.offsets("result", loops_.kept);
    for (size_t k = 0; k < nest_.reads.size(); ++k) source_.line("x{} += {};", k, starts[1 + k]);
    for (size_t k = 0; k < nest_.writes.size(); ++k) source_.line("y{} += {};", k, starts[1 + nest_.reads.size() + k]);
    for (size_t t = 0; t < nest_.terms.size(); ++t) {
      const Term& term = nest_.terms[t];
      if (term.kind != Term::Kind::accumulate) continue;
      source_.line("{0} total{1} = {2}, excess{1} = total{1};", type_name(term.dtype), t,
                   identity(term.op, term.dtype));
    }
    source_.text("for (Index i = part; i < size; i += parts) {");
    offsets_ = source_.offsets("i", loops_.reduced);
  }

  std::string element(size_t position, const Term& term) {
    const ArrayAccess& access = nest_.access_of(term);
    std::string offset = offsets_[1 + term.access + (term.writes() ? nest_.reads.size() : 0)];
    if (term.index != Term::absent) {
      const std::string place = message("at{}", position);
      read_index(source_, place, message("x{}[{}]", term.index, offsets_[1 + term.index]), access.length, term.wraps,
                 origin_of(term));
      offset += message(" + {} * {}", place, source_.unnamed_number(access.step));
    } else if (term.number != 0) {
      offset += " + " + source_.unnamed_number(term.number * access.step);
    }
    return message("{}{}[{}]", term.writes() ? "y" : "x", term.access, offset);
  }

  const Origin& origin_of(const Term& term) const {
    return term.site != Term::absent ? setup_.op.get<Fused>().sites[term.site] : *setup_.device->origin;
  }

  void add_term(size_t position, const Term& term) {
    std::vector<std::string> operands;
    for (const int32_t operand : term.used()) operands.push_back(message("v{}", operand));
    if (term.kind == Term::Kind::store) return source_.line("{} = {};", element(position, term), operands[0]);
    if (term.kind == Term::Kind::accumulate) {
      return source_.text(accumulation(term.op, term.dtype, operands[0], std::to_string(position)));
    }
    if (term.kind == Term::Kind::compute && term.can_fail()) {
      source_.line("if ({} == 0) {}", operands[1],
                   source_.failure("an integer is divided by {}", operands[1], origin_of(term)));
    }
    const DType last = operands.empty() ? term.dtype : nest_.terms[term.used().back()].dtype;
    // Fusion leaves a device's nests no literal but zero.
    const std::string value = term.kind == Term::Kind::literal ? literal(0, term.dtype)
                              : term.kind == Term::Kind::load  ? element(position, term)
                              : term.op == ScalarOp::cast      ? converted(operands[0], last, term.dtype)
                                                               : expression(term.op, last, operands);
    source_.line("const {} v{} = {};", type_name(only_moves() ? bits_dtype(term.dtype) : term.dtype), position, value);
  }

  /// Writes a total, or leaves its parts to the nest `rest`.
  void store_total(size_t position, const Term& term, Nest& rest, NestMemory& rest_memory) {
    ArrayAccess target = nest_.access_of(term);
    const std::string total = message("total{}", position);
    if (parts_ == 1) return source_.line("y{}[0] = {};", term.access, converted(total, term.dtype, target.dtype));
    rest_memory.reads.push_back(Memory::scratch(setup_, term.dtype, results_ * parts_));
    source_.buffer(message("parts{}", position), rest_memory.reads.back());
    source_.line("parts{}[result * parts + part] = {};", position, total);
    target.strides = loops_.kept.strides[1 + nest_.reads.size() + term.access];
    target.strides.push_back(0);
    rest.accumulate(target, rest.load(rest.access(rest.reads.size(), term.dtype, row_major_strides(rest.sizes))),
                    term.op);
  }

  KernelSetup& setup_;
  const Nest& nest_;
  const NestMemory& memory_;
  SplitLoops loops_;
  int64_t results_, length_, parts_;
  KernelSource source_;
  std::vector<std::string> offsets_;  // In the order of the loops' strides.
};

KernelDef nest_kernel(const KernelTraits& traits, decltype(Kernel::decline) decline = {}) {
  const auto prepare = [nest_of = traits.nest](KernelSetup& setup) {
    NestMemory memory;
    for (size_t i = 0; i < setup.inputs.size(); ++i) memory.reads.push_back(Memory::input(setup, i));
    for (size_t k = 0; k < setup.outputs.size(); ++k) memory.writes.push_back(Memory::output(setup, k));
    return run_nest(setup, nest_of(setup), memory);
  };
  return {prepare, std::move(decline), traits};
}

}  // namespace

int64_t parts_for(int64_t length, int64_t results) {
  constexpr int64_t max_unsplit_length = 256, least_part_length = 64;
  return length <= max_unsplit_length
             ? 1
             : std::max<int64_t>(std::min(length / least_part_length, enough_items / results), 1);
}

Launch run_nest(KernelSetup& setup, const Nest& nest, const NestMemory& memory) {
  std::vector<Launch> launches;
  for (const Nest& part : apart_by_reduction(nest)) launches.push_back(NestWriter(setup, part, memory).run());
  return launches.size() == 1 ? launches[0] : in_sequence(std::move(launches));
}

Launch fill_with_identity(const KernelSetup& setup, const Memory& to, int64_t count, ScalarOp op) {
  if (op == ScalarOp::add) return fill_with_zeros(setup, to, count);
  KernelSource source(setup, count);
  source.buffer("y", to);
  source.line("y[item] = {};", identity(op, to.dtype));
  return source.finish();
}

Launch add_up_parts(KernelSetup& setup, const Memory& to, const Memory& from, int64_t parts, int64_t count,
                    ScalarOp op) {
  Nest nest{{parts, count}};
  nest.accumulate(nest.access(0, to.dtype, {0, 1}), nest.load(nest.access(0, from.dtype, {count, 1})), op);
  return run_nest(setup, nest, {{from}, {to}});
}

void read_index(KernelSource& source, const std::string& name, const std::string& index, int64_t size, bool wraps,
                const Origin& origin) {
  source.line(R"(const i64 {0}_read = {1};
  if ({0}_read < {3} || {0}_read >= {2}) {{
    {4}
    return;
  }}
  const Index {0} = {0}_read < 0 ? {0}_read + {2} : {0}_read;)",
              name, index, source.unnamed_number(size), source.unnamed_number(wraps ? -size : 0),
              source.failure(message("the index {{}} is out of range for size {}", size), name + "_read", origin));
}

void register_nest_kernels(const Registrar& kernels) {
  for (const ScalarRow& row : scalar_rows()) {
    const bool only_chooses = row.op == ScalarOp::cast || row.op == ScalarOp::where;
    for (const bool can_fail : {false, true}) {
      std::vector<DType> dtypes = only_chooses ? dtypes_of(all_kinds) : computed_dtypes(all_kinds);
      std::erase_if(dtypes, [&](DType dtype) {
        return (!only_chooses && row.c.of(dtype).empty()) || divides_integers(row.op, dtype) != can_fail;
      });
      if (!dtypes.empty())
        kernels.add(std::string(row.name), Layout::any, dtypes, nest_kernel(elementwise_traits(row.op, dtypes[0])));
    }
  }
  for (const NestKernelDef& kernel : nest_kernels()) {
    if (kernel.traits.nest == gather_nest) {
      kernels.add_mover(kernel.name, Layout::any, nest_kernel(kernel.traits));
    } else {
      kernels.add(kernel.name, Layout::any, kernel.dtypes,
                  kernel.traits.nest == scatter_nest ? KernelDef{prepare_scatter, kernel.decline, {.keeps_order = true}}
                                                     : nest_kernel(kernel.traits, kernel.decline));
    }
  }
}

}  // namespace weft::detail::device
