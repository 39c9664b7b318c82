// The kernels of code on numbers. With members, it is a nest whose one loop runs across them.

#include <algorithm>
#include <cmath>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/nests/nest_kernel.h"
#include "weft/backends/scalars/scalars.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::scalars {
namespace {

/// Its guards add up in one more output, in float64.
Nest nest_of(const Scalars& op, size_t outputs) {
  Nest nest{{op.members}};
  std::vector<int32_t> values, reads(op.arrays.size(), Term::absent), writes = reads;
  const auto append = [&](const Term& term) {
    nest.terms.push_back(term);
    return static_cast<int32_t>(nest.terms.size()) - 1;
  };
  int32_t guarded = Term::absent;
  for (const Statement& statement : op.statements) {
    Term term{Term::Kind::compute, statement.dtype, statement.op};
    std::ranges::transform(statement.used(), term.operands.begin(), [&](Number operand) { return values[operand]; });
    term.number = statement.place;
    if (statement.kind == Statement::Kind::literal) term.kind = Term::Kind::literal;
    if (statement.array >= 0) {
      const Memory& memory = op.arrays[statement.array];
      term.kind = statement.kind == Statement::Kind::load ? Term::Kind::load : Term::Kind::store;
      int32_t& access = (term.writes() ? writes : reads)[statement.array];
      // Its row is all of the first member's elements, with those of the others between them.
      if (access == Term::absent) {
        const ArrayAccess whole{memory.argument, memory.dtype, {memory.member_stride}, 0, 2, 1};
        access = term.writes() ? nest.write(whole) : nest.read(whole);
      }
      term.access = access;
    }
    if (statement.kind == Statement::Kind::guard) {
      term.dtype = f64;
      const int32_t wide = statement.dtype == f64 ? term.operands[0] : append(term);
      guarded = guarded == Term::absent
                    ? wide
                    : append({Term::Kind::compute, f64, ScalarOp::add, {guarded, wide, Term::absent}});
    }
    values.push_back(statement.kind == Statement::Kind::guard ? Term::absent : append(term));
  }
  if (guarded != Term::absent) nest.accumulate(nest.access(outputs, f64, {0}), guarded, ScalarOp::add);
  return nest;
}

Launch prepare_members(KernelSetup& setup) {
  const size_t inputs = setup.inputs.size(), outputs = setup.outputs.size();
  const cpu::NestKernel kernel(nest_of(setup.op.get<Scalars>(), outputs), setup.threads, setup.machine_code);
  const int64_t own_bytes = round_up(static_cast<int64_t>((inputs + outputs + 2) * sizeof(void*)), storage_alignment);
  setup.scratch_bytes = own_bytes + kernel.scratch_bytes();
  return [=](const KernelCall& call) {
    double* guarded = call.scratch<double>();
    *guarded = 0;
    void** arguments = call.scratch<void*>() + 1;
    for (size_t i = 0; i < inputs; ++i) arguments[i] = const_cast<std::byte*>(call.input(i));
    for (size_t k = 0; k < outputs; ++k) arguments[inputs + k] = call.output(k);
    arguments[inputs + outputs] = guarded;
    kernel({arguments, arguments + inputs, call.scratch() + own_bytes});
    if (!std::isfinite(*guarded)) throw Misspeculation();
  };
}

Launch prepare_scalars(KernelSetup& setup) {
  return setup.op.get<Scalars>().members > 1 ? prepare_members(setup) : prepare_function(setup);
}

std::string describe_scalars(const KernelSetup& setup) {
  const std::vector<Statement>& statements = setup.op.get<Scalars>().statements;
  const auto count = [&](Statement::Kind kind) { return std::ranges::count(statements, kind, &Statement::kind); };
  using enum Statement::Kind;
  return message("{} ops, {} loads, {} stores, {} guards, {} loops, {} branches\n", count(compute), count(load),
                 count(store), count(guard), count(begin_loop), count(begin_if));
}

}  // namespace

void register_kernels(KernelTable& kernels) {
  KernelTraits traits{.describe = describe_scalars, .is_stateless = true};
  kernels.add("scalars_with_guards", cpu::name, Layout::row_major, {f64}, {prepare_scalars, {}, traits});
  traits.may_overwrite = [](const Op& /*op*/, size_t /*input*/, size_t /*output*/) { return false; };
  kernels.add("scalars", cpu::name, Layout::row_major, {f64}, {prepare_scalars, {}, traits});
}

}  // namespace weft::detail::scalars
