#include "weft/backends/cpu/kernels/block_loops.h"
#include "weft/core/tensor/element.h"

namespace weft::detail::cpu {
namespace {

template <class Function, class Result, class... Operands>
void scalar_loop(void* result, const BlockOperand* operands, int64_t count) {
  [&]<size_t... k>(std::index_sequence<k...>) {
    const std::array<BlockOperand, sizeof...(k)> blocks{operands[k]...};
    for (int64_t i = 0; i < count; ++i) {
      static_cast<Result*>(result)[i] = Function()(*blocks[k].template at<Operands>(i)...);
    }
  }
  (std::index_sequence_for<Operands...>());
}

/// Adds the loop of each row whose meaning takes a T.
template <class T>
struct RowLoops {
  LoopTable& loops;

  template <class Meaning>
  void operator()(const ScalarRow& row, Meaning /*meaning*/) const {
    if constexpr (std::invocable<Meaning, T>) add<Meaning, T>(row.op);
    if constexpr (std::invocable<Meaning, T, T>) add<Meaning, T, T>(row.op);
  }

  template <class Meaning, class... Operands>
  void add(ScalarOp op) const {
    using Result = std::invoke_result_t<Meaning, Operands...>;
    loops[{op, dtype_of<T>(), dtype_of<Result>()}] = scalar_loop<Meaning, Result, Operands...>;
  }
};

template <class T>
void add_moves(LoopTable& loops, DType dtype) {
  const auto where = [](bool condition, T x, T y) { return condition ? x : y; };
  loops[{ScalarOp::where, dtype, dtype}] = scalar_loop<decltype(where), T, bool, T, T>;
  for (const DType target : all_dtypes) {
    visit_element(target, [&]<class To>(To) {
      const auto cast = [](T x) { return convert<To>(x); };
      loops[{ScalarOp::cast, dtype, target}] = scalar_loop<decltype(cast), To, T>;
    });
  }
}

}  // namespace

const LoopTable& scalar_loop_table() {
  static const LoopTable table = [] {
    LoopTable loops;
    for (const DType dtype : all_dtypes) {
      visit_element(dtype, [&]<class T>(T) {
        add_moves<T>(loops, dtype);
        if constexpr (!HalfElement<T>) for_each_scalar_op(RowLoops<T>{loops});
      });
    }
    return loops;
  }();
  return table;
}

const LoopTable& loop_table() {
  static const LoopTable table = [] {
    LoopTable loops = scalar_loop_table();
    add_vector_loops(loops);
    return loops;
  }();
  return table;
}

}  // namespace weft::detail::cpu
