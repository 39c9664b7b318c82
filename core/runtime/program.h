#pragma once

#include <memory>
#include <span>
#include <vector>

#include "weft/core/graph/updates.h"
#include "weft/core/kernel/registry.h"
#include "weft/core/runtime/plan_summary.h"
#include "weft/core/runtime/profile.h"

namespace weft {
namespace detail {
struct PlanOptions;

/// An argument of `Program::call`.
template <class Byte>
struct Elements {
  template <class T>
  requires(std::is_const_v<Byte> || !std::is_const_v<T>) Elements(T* first)
      : data(reinterpret_cast<Byte*>(first)), dtype(dtype_of<std::remove_const_t<T>>()) {}
  template <class Range>
  requires requires(Range&& range) {
    std::span(range);
  } &&(!std::is_array_v<std::remove_reference_t<Range>>)Elements(Range&& range) : Elements(std::data(range)) {
    count = std::ssize(range);
  }

  Byte* data;
  DType dtype;
  int64_t count = -1;  ///< Unknown for a pointer.
};

}  // namespace detail

/// A part of a graph, ready to run; `compile` makes one. It plans once for each set of input sizes, and keeps its most
/// recent plans, which share their memory. A run that throws changes no parameter. A call throws while another thread
/// is in one.
class Program {
 public:
  /// Not public API: call `compile`.
  Program(const Values& inputs, const Values& outputs, const Updates& updates, const KernelRegistry& kernels,
          const detail::PlanOptions& options);
  /// A Program for another thread. It shares the parameters, and the code of the latest plan, so it is cheap. Several
  /// threads may copy a Program at once, while none runs it.
  Program(const Program& other);
  Program& operator=(const Program& other) { return *this = Program(other); }
  Program(Program&&) noexcept;
  Program& operator=(Program&&) noexcept;
  ~Program();

  /// Runs on one tensor for each input. The results are new tensors, which no later run changes.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs);
  template <std::same_as<Tensor>... Tensors>
  std::vector<Tensor> operator()(const Tensors&... inputs) {
    return (*this)(std::vector<Tensor>{inputs...});
  }

  /// Runs and fills the caller's tensors, which must have the results' types and share no memory with each other or
  /// with the inputs. Once there is a plan for these sizes, it allocates nothing.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// The same on plain memory, for inputs without named sizes: `step.call({x, u}, {next})`. Each is a pointer to
  /// elements in row-major order, or a `std::array`, vector or span, whose size is checked. With one thread it takes no
  /// lock and makes no system call. The outputs mean nothing if it throws.
  void call(std::initializer_list<detail::Elements<const std::byte>> inputs,
            std::initializer_list<detail::Elements<std::byte>> outputs);

  /// What a run on these inputs would do. Only their types matter.
  PlanSummary plan(const std::vector<Tensor>& inputs);
  /// Runs several times, with the updates, and times each instruction.
  Profile profile(const std::vector<Tensor>& inputs, int64_t runs = 10);

 private:
  struct State;

  class Turn;

  std::unique_ptr<State> state_;
};

}  // namespace weft
