#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "weft/core/graph/op/op.h"

namespace weft {
struct Profile;
namespace detail {
struct DeviceSetup;
class Journal;
}  // namespace detail

/// The memory order that a kernel is given its arrays in.
enum class Layout {
  row_major,
  channels_last,  ///< Arrays of four axes (NCHW) lie in memory as NHWC; the others are row-major.
  any,            ///< Inputs come as they are, and the kernel honours all strides. Outputs have no gaps.
};

/// What a kernel is looked up by. The dtype is that of the op's first input that is not an index or a shape, or else
/// that of its result.
struct KernelKey {
  std::string name;
  std::string backend;
  Layout layout = Layout::row_major;
  DType dtype = f32;
};

/// The enumerator's name.
std::string to_string(Layout layout);
/// The key as text: "(matmul, cpu, any, float32)".
std::string to_string(const KernelKey& key);

/// An input or output of a kernel, before it has memory.
struct Array {
  DType dtype = f32;
  Sizes sizes{};
  Sizes strides{};       ///< In elements.
  bool present = false;  ///< False for an absent input, and for an output that nothing reads, which may stay unwritten.

  /// The number of elements.
  int64_t count() const;
};

/// What a kernel is prepared for.
struct KernelSetup {
  const Op& op;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  int threads = 1;            ///< The most threads that it may use.
  int64_t scratch_bytes = 0;  ///< The kernel sets this to the temporary memory that it needs.

  // The rest is not public API.
  const detail::DeviceSetup* device = nullptr;
  bool machine_code = false;
  detail::Journal* journal = nullptr;
};

/// The memory of one run of a kernel. Absent and shape-only inputs are null.
class KernelCall {
 public:
  KernelCall(void* const* inputs, void* const* outputs, void* scratch)
      : inputs_(inputs), outputs_(outputs), scratch_(scratch) {}

  template <class T = std::byte>
  const T* input(size_t position) const {
    return static_cast<const T*>(inputs_[position]);
  }
  template <class T = std::byte>
  T* output(size_t position = 0) const {
    return static_cast<T*>(outputs_[position]);
  }
  /// `scratch_bytes` of memory, aligned to 64 bytes, with arbitrary contents.
  template <class T = std::byte>
  T* scratch() const {
    return static_cast<T*>(scratch_);
  }

  /// Not public API. Set in a timed run, for a kernel that runs other kernels to add their times in place of its own.
  Profile* profile = nullptr;
  /// Not public API. Asks a kernel whose cut allows it to add to what its output holds.
  bool accumulates = false;

 private:
  void* const* inputs_;
  void* const* outputs_;
  void* scratch_;
};

/// A prepared kernel. It may throw an Error. It is not called when all outputs that are read are empty.
using Launch = std::function<void(const KernelCall&)>;

/// An op's implementation on one backend.
struct Kernel {
  /// Called once for each plan, to do all that depends only on shapes.
  std::function<Launch(KernelSetup&)> prepare{};
  /// Optional. Returns why the kernel cannot serve a node, or "" if it can.
  std::function<std::string(const Op&, const InputTypes&)> decline{};
};

}  // namespace weft
