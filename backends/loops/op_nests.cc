#include "weft/backends/loops/op_nests.h"

#include <algorithm>

#include "weft/backends/movement.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/index/gather_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail {
namespace {

ArrayAccess whole_access(const Nest& nest, size_t source, const Array& array) {
  return nest.access(source, array.dtype, array.strides);
}

/// To an array that broadcasts to the nest's loops as the op says.
ArrayAccess aligned_access(const Nest& nest, const Op& op, size_t source, const Array& array) {
  const int64_t rank = std::ssize(nest.sizes);
  const auto* aligned = op.get_if<Aligned>();
  const int64_t first_axis = (aligned != nullptr ? *aligned : Aligned()).first_axis(std::ssize(array.sizes), rank);
  return nest.access(source, array.dtype, broadcast_strides(array.sizes, array.strides, rank, first_axis));
}

/// 16-bit floats compute in float32.
int32_t widened(Nest& nest, int32_t value) {
  return is_half(nest.terms[value].dtype) ? nest.converted(value, f32) : value;
}

int32_t applied(Nest& nest, ScalarOp op, std::vector<int32_t> operands, DType result) {
  if (op == ScalarOp::cast) return nest.converted(operands[0], result);
  if (op == ScalarOp::where) return nest.compute(op, result, operands);
  for (int32_t& operand : operands) operand = widened(nest, operand);
  return nest.converted(nest.compute(op, is_half(result) ? f32 : result, operands), result);
}

/// Loads the inputs that are there and are read.
std::vector<int32_t> operands_of(Nest& nest, const KernelSetup& setup) {
  std::vector<int32_t> operands;
  for (size_t i = 0; i < setup.inputs.size(); ++i) {
    if (!setup.inputs[i].present || setup.op.signature().input(i).role == InputRole::shape) continue;
    operands.push_back(nest.load(aligned_access(nest, setup.op, i, setup.inputs[i])));
  }
  return operands;
}

/// Of any op that has a row in the table of scalar ops.
Nest elementwise_nest(const KernelSetup& setup) {
  const Array& y = setup.outputs[0];
  Nest nest{y.sizes};
  const int32_t result = applied(nest, scalar_op_of(setup.op).value(), operands_of(nest, setup), y.dtype);
  nest.store(whole_access(nest, 0, y), result);
  return nest;
}

Nest subtract_double_grad_nest(const KernelSetup& setup) {
  const Array& y = setup.outputs[0];
  Nest nest{y.sizes};
  const std::vector<int32_t> operands = operands_of(nest, setup);
  const ScalarOp op = operands.size() == 2      ? ScalarOp::subtract
                      : setup.inputs[2].present ? ScalarOp::cast
                                                : ScalarOp::neg;
  nest.store(whole_access(nest, 0, y),
             operands.empty() ? nest.add({Term::Kind::literal, y.dtype}) : applied(nest, op, operands, y.dtype));
  return nest;
}

Nest subtract_grad_nest(const KernelSetup& setup) {
  Nest nest{setup.inputs[2].sizes};
  const int32_t dout = widened(nest, nest.load(whole_access(nest, 2, setup.inputs[2])));
  for (size_t k = 0; k < 2; ++k) {
    const Array& dx = setup.outputs[k];
    if (!dx.present || dx.count() == 0) continue;
    const int32_t term = k == 0 ? dout : nest.compute(ScalarOp::neg, nest.terms[dout].dtype, {dout});
    const ArrayAccess access = aligned_access(nest, setup.op, k, dx);
    dx.count() == nest.count() ? nest.store(access, nest.converted(term, dx.dtype))
                               : nest.accumulate(access, term, ScalarOp::add);
  }
  return nest;
}

template <ScalarOp op>
Nest reduction_nest(const KernelSetup& setup) {
  const Array &x = setup.inputs[0], &y = setup.outputs[0];
  const auto& reduction = setup.op.get<Reduction>();
  const std::vector<bool> reduced = reduction.reduced(type_of(x));
  Strides strides(x.sizes.size());
  for (size_t axis = 0, kept = 0; axis < strides.size(); ++axis) {
    if (!reduced[axis]) strides[axis] = y.strides[kept];
    if (!reduced[axis] || reduction.keepdim) ++kept;
  }
  Nest nest{x.sizes};
  const int32_t element = nest.load(whole_access(nest, 0, x));
  const ArrayAccess access = nest.access(0, y.dtype, strides);
  x.count() == y.count() ? nest.store(access, element) : nest.accumulate(access, element, op);
  return nest;
}

/// Its last two loops are over the blocks of a row, and over the elements of a block.
Nest dequantize_nest(const KernelSetup& setup) {
  const Array &steps = setup.inputs[0], &scales = setup.inputs[1], &y = setup.outputs[0];
  const int64_t block = steps.sizes.back() / scales.sizes.back();
  Nest nest{scales.sizes};
  nest.sizes.push_back(block);
  const auto in_blocks = [&](const Array& array) {
    Strides strides = array.strides;
    strides.insert(strides.end() - 1, block * strides.back());
    return nest.access(0, array.dtype, strides);
  };
  Strides shared = scales.strides;
  shared.push_back(0);
  const int32_t step = nest.converted(nest.load(in_blocks(steps)), y.dtype);
  nest.store(in_blocks(y),
             nest.compute(ScalarOp::multiply, y.dtype, {step, nest.load(nest.access(1, y.dtype, shared))}));
  return nest;
}

/// The loops of an indexing op are the axes of the picked elements.
class Picking {
 public:
  Picking(const KernelSetup& setup, const Nest& nest)
      : setup_(setup), nest_(nest), axis_(normalize_axis(setup.op.get<Indexing>().axis, type_of(setup.inputs[0]))) {}

  /// To an array whose rows lie along the indexed axis.
  ArrayAccess rows_of(const Array& table) const {
    Strides strides = table.strides;
    strides.erase(strides.begin() + axis_);
    strides.insert(strides.begin() + axis_, nest_.sizes.size() - strides.size(), 0);
    ArrayAccess access = nest_.access(0, table.dtype, strides);
    access.length = table.sizes[axis_];
    access.step = access.length != 1 ? table.strides[axis_] : 0;
    return access;
  }

  ArrayAccess index() const {
    const Array& index = setup_.inputs[1];
    const bool picks_rows = setup_.op.get_if<Gather>() != nullptr || setup_.op.get_if<Scattering>() != nullptr;
    return nest_.access(1, index.dtype,
                        broadcast_strides(index.sizes, index.strides, std::ssize(nest_.sizes), picks_rows ? axis_ : 0));
  }

 private:
  const KernelSetup& setup_;
  const Nest& nest_;
  int64_t axis_;
};

std::string unless_index_spans(const Op& op, const InputTypes& inputs) {
  return op.get<AddAlongAxis>().spans(*inputs[0], *inputs[1]) ? "" : "the index is shorter than x";
}

Nest fused_nest(const KernelSetup& setup) {
  Nest nest{setup.inputs[0].sizes, {}, {}, setup.op.get<Fused>().terms};
  const int64_t rank = std::ssize(nest.sizes);
  const auto access = [&](size_t source, const Array& array) {
    ArrayAccess found{static_cast<int32_t>(source), array.dtype,
                      broadcast_strides(array.sizes, array.strides, rank + 1, 0)};
    if (std::ssize(array.sizes) > rank) found.length = array.sizes.back();
    found.step = found.strides.back();
    found.strides.pop_back();
    return found;
  };
  for (size_t i = 1; i < setup.inputs.size(); ++i) nest.reads.push_back(access(i, setup.inputs[i]));
  for (size_t k = 0; k < setup.outputs.size(); ++k) nest.writes.push_back(access(k, setup.outputs[k]));
  return nest;
}

std::string fused_text(const KernelSetup& setup) { return to_string(with_fewest_loops(fused_nest(setup))); }

/// `KernelTraits::may_overwrite` for a kernel that reads an element no later than a term needs it, and writes one no
/// sooner than the nest says.
bool nest_may_overwrite(const Op& op, size_t input, size_t output) {
  const auto* fused = op.get_if<Fused>();
  if (fused == nullptr) return true;
  const std::vector<Term>& terms = fused->terms;
  const auto write = std::ranges::find_if(
      terms, [&](const Term& term) { return term.writes() && std::cmp_equal(term.access, output); });
  const auto loads_input = [&](int32_t value) {
    return terms[value].kind == Term::Kind::load && std::cmp_equal(terms[value].access + 1, input);
  };
  return write->kind == Term::Kind::store && std::none_of(write + 1, terms.end(), [&](const Term& term) {
           return std::ranges::any_of(term.used(), loads_input);
         });
}

}  // namespace

Nest gather_nest(const KernelSetup& setup) {
  const Array& y = setup.outputs[0];
  Nest nest{y.sizes};
  const Picking picking(setup, nest);
  const Term picked{.kind = Term::Kind::load,
                    .dtype = y.dtype,
                    .access = nest.read(picking.rows_of(setup.inputs[0])),
                    .index = nest.read(picking.index()),
                    .wraps = setup.op.get<Indexing>().wraps};
  nest.store(whole_access(nest, 0, y), nest.add(picked));
  return nest;
}

Nest scatter_nest(const KernelSetup& setup) {
  Nest nest{setup.inputs[2].sizes};
  const Picking picking(setup, nest);
  const int32_t value = nest.load(whole_access(nest, 2, setup.inputs[2]));
  const int32_t index = nest.read(picking.index()), initial = nest.read(picking.rows_of(setup.inputs[0]));
  const ScalarOp op = setup.op.get_if<IndexMax>() != nullptr ? ScalarOp::maximum : ScalarOp::add;
  Term& sum = nest.accumulate(picking.rows_of(setup.outputs[0]), value, op);
  sum.index = index;
  sum.wraps = setup.op.get<Indexing>().wraps;
  sum.initial = initial;
  return nest;
}

KernelTraits elementwise_traits(ScalarOp op, DType dtype) {
  return {.may_overwrite = divides_integers(op, dtype) ? nullptr : nest_may_overwrite, .nest = elementwise_nest};
}

std::vector<NestKernelDef> nest_kernels() {
  const auto following = [](Nest (*nest)(const KernelSetup&)) {
    return KernelTraits{.nest = nest, .keeps_order = true};
  };
  return {
      {"subtract", {f16, bf16}, elementwise_traits(ScalarOp::subtract, f32)},
      {"subtract_double_grad",
       dtypes_of(numbers),
       {.may_overwrite = nest_may_overwrite, .nest = subtract_double_grad_nest}},
      {"subtract_grad", dtypes_of(numbers), following(subtract_grad_nest)},
      {"sum", computed_dtypes(all_kinds), following(reduction_nest<ScalarOp::add>)},
      {"prod", computed_dtypes(all_kinds), following(reduction_nest<ScalarOp::multiply>)},
      {"max", computed_dtypes(ordered), following(reduction_nest<ScalarOp::maximum>)},
      {"min", computed_dtypes(ordered), following(reduction_nest<ScalarOp::minimum>)},
      {"gather", dtypes_of(all_kinds), following(gather_nest)},
      {"take_along_axis", dtypes_of(all_kinds), following(gather_nest)},
      {"index_add", computed_dtypes(all_kinds), following(scatter_nest)},
      {"index_max", computed_dtypes(ordered), following(scatter_nest)},
      {"dequantize_blocks", {f32, f64}, {.nest = dequantize_nest}},
      {"add_along_axis", computed_dtypes(all_kinds), following(scatter_nest), unless_index_spans},
      {"fused",
       dtypes_of(all_kinds),
       {.may_overwrite = nest_may_overwrite, .nest = fused_nest, .describe = fused_text}},
      {"fused_with_checks", dtypes_of(all_kinds), {.nest = fused_nest, .describe = fused_text}},
  };
}

}  // namespace weft::detail
