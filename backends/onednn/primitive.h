// What oneDNN's kernels share.
#pragma once

#include <functional>
#include <unordered_map>

#include <oneapi/dnnl/dnnl.hpp>

#include "weft/core/kernel/kernel_table.h"

namespace weft::detail::onednn {

inline constexpr const char* name = "onednn";

void register_conv_kernels(KernelTable& kernels);
void register_matmul_kernels(KernelTable& kernels);
void register_slice_kernels(KernelTable& kernels);

/// float32, and bfloat16 if oneDNN has it on this CPU.
const std::vector<DType>& supported_dtypes();

const dnnl::engine& engine();

using Descriptor = dnnl::memory::desc;

Descriptor strided(DType dtype, const Sizes& sizes, const Sizes& strides);
/// In whatever layout the primitive likes best.
Descriptor unconstrained(DType dtype, const Sizes& sizes);

/// With a scratchpad of our own, Programs on different threads can share a cached primitive.
dnnl::primitive_attr with_own_scratchpad();

/// Makes the descriptor of a primitive. `hint` is none, or the forward descriptor that a backward one needs.
template <class Kind, class... Hint>
auto describe(const Hint&... hint) {
  return [=](const auto&... operands) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Kind::primitive_desc(engine(), operands..., hint..., with_own_scratchpad());
#else
    return typename Kind::primitive_desc(typename Kind::desc(operands...), with_own_scratchpad(), engine(), hint...);
#endif
  };
}

/// oneDNN computes nothing for an empty operand, not even the zeros of an empty sum.
std::string unless_filled(const Op& op, const InputTypes& inputs);

/// Primitives that run in turn on a kernel's memory.
class Sequence {
 public:
  struct Place {
    enum class Kind { input, output, scratch };
    Kind kind;
    int64_t position;  ///< Of an input, or the offset in scratch memory.
    Descriptor descriptor;
  };

  explicit Sequence(KernelSetup& setup) : setup_(&setup) {}

  static Place input(int64_t position, const Descriptor& descriptor) {
    return {Place::Kind::input, position, descriptor};
  }
  static Place output(const Descriptor& descriptor) { return {Place::Kind::output, 0, descriptor}; }
  Place temporary(const Descriptor& descriptor);

  /// `arguments` go by oneDNN's DNNL_ARG numbers.
  void add(const dnnl::primitive_desc_base& descriptor, std::vector<std::pair<int, Place>> arguments);
  void add_reorder(const Place& from, const Place& to);
  /// `from`, or a copy of it if its layout is another.
  Place in_layout(const Place& from, const Descriptor& layout);

  void operator()(const KernelCall& call);

 private:
  struct Step {
    dnnl::primitive primitive;
    std::vector<std::pair<int, Place>> places;
    std::unordered_map<int, dnnl::memory> arguments;
  };

  KernelSetup* setup_;  // Only while the kernel is prepared.
  dnnl::stream stream_{engine()};
  std::vector<Step> steps_;
};

/// A `Kernel::prepare` that keeps oneDNN to the plan's threads, and turns its exceptions into Errors.
std::function<Launch(KernelSetup&)> guarded(Launch (*prepare)(KernelSetup&));

/// `KernelTraits::worth_borrowing`. The cpu backend would widen bfloat16, and is as fast on float32. oneDNN makes no
/// kernel in a process that may not have machine code.
bool repays(const Op& op, const InputTypes& inputs);

}  // namespace weft::detail::onednn
