// What cuda and xpu each supply. The kernels, and how they are built and checked, are shared.
#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <unordered_map>

#include "weft/core/kernel/device.h"
#include "weft/ops/layers/conv_op.h"

namespace weft::detail::device {

/// The text that opens every program, in the C that OpenCL and CUDA have in common. The dialect defines:
///
///     i64, u64                       the 64-bit integers
///     KERNEL, FUNCTION, GLOBAL       what marks a kernel, a function and a pointer to device memory
///     ITEM, INFINITY                 the number of the work item, and a float
///     bits_of(f), float_of(u)        the bits of a float, and back
///     widen_f16(u), narrow_f16(f)    the bits of a float16 to a float, and back to the nearest
///     claim(p, n)                    atomically stores the int n at p if that holds 0, and tells whether it did
std::string prelude(const std::string& dialect, bool has_float64);

/// A driver's handle of a compiled program.
using Module = std::shared_ptr<void>;

struct BuiltKernel {
  Module module;
  std::string name;
};

class Driver : public Device {
 public:
  struct Description {
    std::string backend;
    /// The definitions that `prelude` asks for, in the device's language.
    std::string dialect;
    /// All that a binary depends on besides its source: the device, and the compiler's version and flags.
    std::string compiler;
    bool has_float64 = true;
  };

  explicit Driver(Description description) : description_(std::move(description)) {}

  const std::string& backend() const final { return description_.backend; }
  const Description& description() const { return description_; }

  /// Builds those that are new as one program, because each program costs far more than each kernel in it.
  std::vector<BuiltKernel> kernels(const std::vector<std::string>& sources);

  /// Throws an Error with the compiler's log if it fails. Fills `binary`, unless that is null, for `load`.
  virtual Module compile(const std::string& source, std::string* binary) = 0;
  virtual Module load(const std::string& binary) = 0;

 private:
  /// Programs are kept on disk, for later processes.
  Module load_or_compile(const std::string& program);

  Description description_;
  std::mutex kernels_mutex_;
  std::unordered_map<std::string, BuiltKernel> kernels_;  // By their source.
};

/// Registers a backend that falls back to `cpu`. `driver` is called when the device is needed, and not before.
void register_backend(KernelTable& kernels, const std::string& name, const std::function<Driver&()>& driver,
                      std::vector<std::string> (*describe_devices)() = nullptr);

/// Below this many multiplications a library's call costs more than it saves.
inline constexpr int64_t min_library_work = 1 << 18;

/// A batch of products of row-major matrices, as BLAS takes them. The results follow each other without gaps.
struct ProductShape {
  struct Operand {
    bool transposed;
    int64_t leading_stride, batch_stride;
  };

  DType dtype;
  int64_t batch, rows, depth, columns;
  Operand x, y;
  bool accumulates;  ///< It adds to what the result holds.
};

/// A convolution of row-major NCHW images, or one of its gradients. Of x, the weight and y, one is the result, and the
/// other two are the operands, in that order.
struct ConvolutionShape {
  enum class Result { x, weight, y };

  DType dtype;
  Convolution attributes;
  Sizes x, weight, y;
  Result result;
  bool accumulates;
};

/// The queue of one plan. Kernels add their source as they are prepared, and are all built at once.
class Stream : public Queue {
 public:
  /// A kernel's arguments are its buffers, each as an address and a byte offset, and then its numbers, as int64.
  struct Launching {
    size_t buffers;
    std::vector<int64_t> numbers;
    int64_t items;  ///< At least this many work items run it.
  };

  using Function = std::function<void(std::span<const std::byte* const> buffers)>;
  using Transfer = std::function<void(std::byte* to, const std::byte* from)>;
  using Routine = std::function<void(const std::byte* first, const std::byte* second, std::byte* result)>;

  explicit Stream(Driver& driver) : driver_(driver) {}

  Driver& driver() const { return driver_; }

  /// `source` is a kernel from its parameter list on. The function can be called after `build`.
  const Function& add_kernel(std::string source, Launching launching);
  /// The number under which a kernel reports an error. `problem` has a `{}` for the value that comes with it.
  int64_t add_fault(const Origin& origin, std::string problem);
  /// Where kernels report errors. Null until one can.
  std::byte* fault_record() const { return fault_record_.get(); }

  void build() final;
  void wait() final;
  void replay(int64_t /*key*/, const std::function<void()>& launch) override { launch(); }

  /// What these return queues its work, and does not wait for it.
  virtual Transfer uploader(int64_t bytes) = 0;
  virtual Transfer downloader(int64_t bytes) = 0;
  /// These two are empty where the device's libraries cannot serve.
  virtual Routine product(const ProductShape& /*shape*/) { return {}; }
  virtual Routine convolution(const ConvolutionShape& /*shape*/) { return {}; }

 private:
  struct Fault {
    int32_t site = 0, unused = 0;
    int64_t value = 0;
  };

  virtual Function function(const BuiltKernel& kernel, const Launching& launching) = 0;
  /// Returns when all work is done.
  virtual void finish() = 0;

  Driver& driver_;
  std::vector<std::string> sources_;  // These two are of the kernels that have yet to be built.
  std::vector<Launching> launchings_;
  std::deque<Function> functions_;
  std::vector<std::pair<Origin, std::string>> fault_sites_;
  std::shared_ptr<std::byte> fault_record_;
  Transfer download_fault_;
  Fault fault_;
};

}  // namespace weft::detail::device
