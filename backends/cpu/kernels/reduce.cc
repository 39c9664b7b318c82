#include <algorithm>
#include <cstring>
#include <limits>

#include "weft/backends/cpu/block_loops.h"
#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/movement.h"
#include "weft/core/tensor/storage.h"
#include "weft/core/tensor/visit_dtype.h"
#include "weft/ops/checks.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail::cpu {
namespace {

/// A way to combine elements of one dtype.
struct Monoid {
  void (*fill_with_identity)(std::byte* to, int64_t count);
  /// Combines each element into its place in the result, whose strides are 0 along what is reduced.
  void (*fold)(std::byte* to, std::byte* excess, const std::byte* from, const Plane& plane);
  int64_t bytes;
  bool is_rounded_sum;  ///< If so, `fold` takes the `excess` of `add_to`.
};

template <class T, class Combine>
T identity() {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::same_as<Combine, Maximum>) {
    if constexpr (Limits::has_infinity)
      return -Limits::infinity();
    else
      return Limits::lowest();
  } else if constexpr (std::same_as<Combine, Minimum>) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  } else {
    return T(std::same_as<Combine, Multiply>);
  }
}

template <class T, class Combine>
void fold_plane(std::byte* to, std::byte* excess, const std::byte* from, const Plane& p) {
  constexpr bool adds = std::same_as<Combine, Add>;
  if constexpr (adds && std::floating_point<T>) {
    static const VectorMoves& moves = vector_moves(dtype_of<T>());
    if (p.from_column == 1 && (p.to_column == 0 || p.to_column == 1)) return moves.add_rows(to, excess, from, p);
  }
  using Total = std::conditional_t<adds, Wide<T>, T>;
  T* y = reinterpret_cast<T*>(to);
  const auto combine = [&](int64_t at, T term) {
    adds ? add_to(y, reinterpret_cast<T*>(excess), at, term) : void(y[at] = Combine()(y[at], term));
  };
  for (int64_t row = 0; row < p.rows; ++row) {
    const T* x = reinterpret_cast<const T*>(from) + row * p.from_row;
    if (p.to_column == 0) {
      Total total = x[0];
      for (int64_t i = 1; i < p.columns; ++i) total = Combine()(total, Total(x[i * p.from_column]));
      combine(row * p.to_row, static_cast<T>(total));
    } else {
      for (int64_t i = 0; i < p.columns; ++i) combine(row * p.to_row + i * p.to_column, x[i * p.from_column]);
    }
  }
}

template <class Combine>
Monoid monoid_of(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) -> Monoid {
    if constexpr (ComplexElement<T> && (std::same_as<Combine, Maximum> || std::same_as<Combine, Minimum>)) {
      fail("complex numbers have no order");
    } else {
      const auto fill = [](std::byte* to, int64_t count) {
        std::fill_n(reinterpret_cast<T*>(to), count, identity<T, Combine>());
      };
      return {fill, fold_plane<T, Combine>, sizeof(T), std::same_as<Combine, Add> && !std::integral<T>};
    }
  });
}

/// Reduces an array of any strides into `results` elements without gaps.
class Reducer {
 public:
  Reducer(const Monoid& monoid, const Array& x, const Strides& result_strides, int64_t results, int threads)
      : monoid_(monoid),
        nest_(collapsed({x.sizes, {x.strides, result_strides}})),
        results_(results),
        is_empty_(x.count() == 0),
        team_(threads, static_cast<double>(x.count()), nest_.sizes[0]),
        copies_(nest_.strides[1][0] == 0 ? team_.tasks() : 1),
        excess_bytes_(monoid.is_rounded_sum && x.count() > short_sum * results ? copies_ * copy_bytes() : 0),
        split_axis_(nest_.sizes.size() == 1 ? 1 : 0) {
    if (nest_.sizes.size() > 1) return;
    nest_.sizes.insert(nest_.sizes.begin(), 1);
    for (Strides& strides : nest_.strides) strides.insert(strides.begin(), 0);
  }

  int64_t scratch_bytes() const { return excess_bytes_ + (copies_ - 1) * copy_bytes(); }

  void operator()(std::byte* y, const std::byte* x, std::byte* scratch) const {
    monoid_.fill_with_identity(y, results_);
    if (is_empty_) return;
    std::fill_n(scratch, excess_bytes_, std::byte{});
    const auto totals = [&](int copy) { return copy > 0 ? scratch + excess_bytes_ + (copy - 1) * copy_bytes() : y; };
    const auto excess = [&](int copy) { return excess_bytes_ > 0 ? scratch + copy * copy_bytes() : nullptr; };
    team_.run([&](int task) {
      const int copy = task % copies_;
      if (copy > 0) monoid_.fill_with_identity(totals(copy), results_);
      fold_share(totals(copy), excess(copy), x, team_.share(task, nest_.sizes[split_axis_]));
    });
    for (int copy = 1; copy < copies_; ++copy) monoid_.fold(y, excess(0), totals(copy), {1, results_, 0, 1, 0, 1});
  }

 private:
  int64_t copy_bytes() const { return round_up(results_ * monoid_.bytes, storage_alignment); }

  void fold_share(std::byte* y, std::byte* excess, const std::byte* x, Range share) const {
    const Strides &from = nest_.strides[0], &to = nest_.strides[1];
    const int64_t outer = std::ssize(nest_.sizes) - 2;
    const auto size = [&](int64_t axis) { return axis == split_axis_ ? share.size() : nest_.sizes[axis]; };
    x += share.begin * from[split_axis_] * monoid_.bytes;
    int64_t planes = 1;
    for (int64_t axis = 0; axis < outer; ++axis) planes *= size(axis);
    const Plane plane{size(outer), size(outer + 1), to[outer], to[outer + 1], from[outer], from[outer + 1]};
    for (int64_t p = 0; p < planes; ++p) {
      const int64_t at = (share.begin * to[split_axis_] + offset_at(p, nest_.sizes, to, outer)) * monoid_.bytes;
      monoid_.fold(y + at, excess != nullptr ? excess + at : nullptr,
                   x + offset_at(p, nest_.sizes, from, outer) * monoid_.bytes, plane);
    }
  }

  Monoid monoid_;
  LoopNest nest_;  // At least two loops.
  int64_t results_;
  bool is_empty_;
  Team team_;
  int copies_;  // Of the results. If tasks meet in the same results, each has its own.
  int64_t excess_bytes_, split_axis_;
};

template <class Combine>
Launch prepare_reduction(KernelSetup& setup) {
  const Array &x = setup.inputs[0], &y = setup.outputs[0];
  const Sizes kept = sizes_of(setup.op.get<Reduction>().result(type_of(x), true).shape);
  const Reducer reducer(monoid_of<Combine>(x.dtype), x,
                        broadcast_strides(kept, row_major_strides(kept), std::ssize(kept)), y.count(), setup.threads);
  setup.scratch_bytes = reducer.scratch_bytes();
  return [reducer](const KernelCall& call) { reducer(call.output(), call.input(0), call.scratch()); };
}

bool can_be_summed(DType dtype) { return dtype == f32 || dtype == f64; }

std::vector<Cut> reduction_cuts(const KernelSetup& setup) {
  const Array &x = setup.inputs[0], &y = setup.outputs[0];
  const Sizes kept = sizes_of(setup.op.get<Reduction>().result(type_of(x), true).shape);
  std::vector<Cut> cuts;
  int64_t result_axis = 0;
  for (int64_t axis = 0; axis < std::ssize(kept); ++axis) {
    if (kept[axis] != 1) {
      while (y.sizes[result_axis] == 1) ++result_axis;
      cuts.push_back({{axis}, {result_axis++}});
    } else if (setup.op.get_if<Sum>() != nullptr && can_be_summed(x.dtype)) {
      cuts.push_back({{axis}, {Cut::summed}});
    }
  }
  return cuts;
}

template <class Combine>
KernelDef reduction() {
  return {prepare_reduction<Combine>, {}, {.cuts = reduction_cuts}};
}

/// Runs a loop of one operand over a whole array, whose end it does not overrun.
void map_array(BlockLoop loop, std::byte* to, int64_t to_bytes, const std::byte* from, int64_t from_bytes,
               int64_t count) {
  const int64_t whole = count / loop_granule * loop_granule;
  BlockOperand operand{from, BlockOperand::advancing};
  loop(to, &operand, whole);
  if (whole == count) return;
  alignas(storage_alignment) std::array<std::byte, loop_granule * sizeof(std::complex<double>)> rest{}, result{};
  operand.data = std::memcpy(rest.data(), from + whole * from_bytes, (count - whole) * from_bytes);
  loop(result.data(), &operand, count - whole);
  std::memcpy(to + whole * to_bytes, result.data(), (count - whole) * to_bytes);
}

Launch prepare_subtract_grad(KernelSetup& setup) {
  struct Gradient {
    size_t output;
    int64_t count;
    Reducer sum;
  };
  // 16-bit floats are added up in float32, in scratch memory.
  Array dout = setup.inputs[2];
  const DType dtype = dout.dtype, wide = is_half(dtype) ? f32 : dtype;
  const int64_t rank = std::ssize(dout.sizes), bytes = size_of(dtype), wide_bytes = size_of(wide);
  std::vector<Gradient> gradients;
  int64_t widened_bytes = 0, reducer_bytes = 0;
  for (size_t k = 0; k < 2; ++k) {
    const Array& dx = setup.outputs[k];
    if (!dx.present) continue;
    const int64_t first_axis = setup.op.get<Aligned>().first_axis(std::ssize(dx.sizes), rank);
    const Strides spread = broadcast_strides(dx.sizes, dx.strides, rank, first_axis);
    gradients.push_back({k, dx.count(), {monoid_of<Add>(wide), dout, spread, dx.count(), setup.threads}});
    reducer_bytes = std::max(reducer_bytes, gradients.back().sum.scratch_bytes());
    if (wide != dtype) widened_bytes = std::max(widened_bytes, std::max(dx.count(), dout.count()) * wide_bytes);
  }
  widened_bytes = round_up(widened_bytes, storage_alignment);
  setup.scratch_bytes = 2 * widened_bytes + reducer_bytes;

  const BlockLoop widen = loop_table().at({ScalarOp::cast, dtype, wide}),
                  narrow = loop_table().at({ScalarOp::cast, wide, dtype});
  const BlockLoop negate = loop_table().at({ScalarOp::neg, wide, wide});
  return [=, count = dout.count()](const KernelCall& call) {
    if (wide != dtype) map_array(widen, call.scratch(), wide_bytes, call.input(2), bytes, count);
    for (const Gradient& gradient : gradients) {
      std::byte* total = wide != dtype ? call.scratch() + widened_bytes : call.output(gradient.output);
      gradient.sum(total, wide != dtype ? call.scratch() : call.input(2), call.scratch() + 2 * widened_bytes);
      if (gradient.output == 1) map_array(negate, total, wide_bytes, total, wide_bytes, gradient.count);
      if (wide != dtype) map_array(narrow, call.output(gradient.output), bytes, total, wide_bytes, gradient.count);
    }
  };
}

std::vector<Cut> subtract_grad_cuts(const KernelSetup& setup) {
  const Array& dout = setup.inputs[2];
  if (dout.sizes.empty() || !can_be_summed(dout.dtype)) return {};
  Cut cut{{Cut::whole, Cut::whole, 0}, {}};
  for (const Array& dx : setup.outputs) {
    const int64_t first_axis = setup.op.get<Aligned>().first_axis(std::ssize(dx.sizes), std::ssize(dout.sizes));
    cut.outputs.push_back(aligned_axis(dx, dout, 0, first_axis) == 0 ? 0 : Cut::summed);
  }
  return {cut};
}

}  // namespace

void register_reduce_kernels(KernelTable& kernels) {
  const std::vector<DType> ordered_dtypes{boolean, i8, u8, i16, i32, i64, f32, f64};
  kernels.add("sum", name, Layout::any, native_dtypes(), reduction<Add>());
  kernels.add("prod", name, Layout::any, native_dtypes(), reduction<Multiply>());
  kernels.add("max", name, Layout::any, ordered_dtypes, reduction<Maximum>());
  kernels.add("min", name, Layout::any, ordered_dtypes, reduction<Minimum>());
  kernels.add("subtract_grad", name, Layout::row_major, dtypes_of(numbers),
              {prepare_subtract_grad, {}, {.cuts = subtract_grad_cuts}});
}

}  // namespace weft::detail::cpu
