#pragma once

#include <string>
#include <vector>

#include "weft/backends/device/driver.h"
#include "weft/core/kernel/kernel.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail::device {

/// OpenCL promises only 1,024 bytes of arguments, and ours have 8 each.
inline constexpr size_t max_arguments = 128;

inline Stream& stream_of(const KernelSetup& setup) { return static_cast<Stream&>(*setup.device->queue); }

/// The integer, or pair of them, that has the size of a dtype.
inline DType bits_dtype(DType dtype) {
  const int64_t bytes = size_of(dtype);
  return bytes == 1 ? u8 : bytes == 2 ? i16 : bytes == 4 ? i32 : bytes == 8 ? i64 : c128;
}

/// Elements in the memory of a step.
struct Memory {
  enum class Kind { input, output, scratch };

  Kind kind;
  size_t position;
  DType dtype;
  int64_t byte_offset = 0;

  static Memory input(const KernelSetup& setup, size_t position);
  static Memory output(const KernelSetup& setup, size_t position = 0);
  /// Adds to the step's scratch memory.
  static Memory scratch(KernelSetup& setup, DType dtype, int64_t count);

  Memory shifted(int64_t elements) const { return {kind, position, dtype, byte_offset + elements * size_of(dtype)}; }
  /// The same memory as integers of the same size, so that kernels which only move it serve many dtypes.
  Memory as_bits() const { return {kind, position, bits_dtype(dtype), byte_offset}; }
  std::byte* address(const KernelCall& call) const;
};

/// Writes one kernel, whose body runs once for each `item` below a count. Sizes are arguments and not text, so that a
/// compiled kernel serves all sizes. The body counts in the type `Index`, which has 32 bits where that is enough.
class KernelSource {
 public:
  KernelSource(const KernelSetup& setup, int64_t items);

  /// Each of these declares a name for the body.
  void type(std::string_view name, DType dtype);
  void buffer(std::string_view name, const Memory& memory);
  void number(std::string_view name, int64_t value);
  void numbers(std::initializer_list<std::pair<std::string_view, int64_t>> named);

  /// The same, under a name that it returns.
  std::string unnamed_number(int64_t value);

  /// For each array of the nest, an expression for its offset in the `position`th iteration.
  std::vector<std::string> offsets(const std::string& position, const LoopNest& nest);
  /// A statement that makes the run fail. `problem` has a `{}` for the integer `value`.
  std::string failure(std::string problem, const std::string& value, const Origin& origin);

  /// Adds a line to the body. It has a `{}` for each argument, and doubles its own braces.
  template <class... Args>
  void line(std::string_view pattern, const Args&... args) {
    text(message(pattern, args...));
  }
  /// Adds text to the body as it is.
  void text(std::string_view text);

  Launch finish();

 private:
  const KernelSetup& setup_;
  int64_t items_;
  int64_t largest_;  // Of all counts and offsets.
  std::vector<Memory> buffers_;
  std::vector<int64_t> numbers_;
  std::vector<std::string> buffer_parameters_, number_parameters_;
  std::string declarations_, body_;
  int unnamed_count_ = 0;
  bool can_fail_ = false;
};

/// Launches one after the other.
Launch in_sequence(std::vector<Launch> launches);

}  // namespace weft::detail::device
