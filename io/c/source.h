#pragma once

// The text of a C function, and what its steps share.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "weft/core/kernel/kernel.h"
#include "weft/core/message.h"
#include "weft/core/tensor/strides.h"
#include "weft/core/tensor/tensor.h"

namespace weft::detail::c {

/// What the function returns where a run would throw.
enum Status : uint8_t { bad_index = 1, numerical_failure, division_by_zero };

/// The caller's memory for what lives during a run. It has an array for each dtype, as C lets no array change its type.
class Workspace {
 public:
  using Counts = std::map<DType, int64_t>;

  /// Returns the offset of so many more elements.
  int64_t reserve(DType dtype, int64_t count) {
    const int64_t start = std::exchange(used[dtype], used[dtype] + count);
    peak[dtype] = std::max({peak[dtype], used[dtype], int64_t{1}});
    return start;
  }
  static std::string pointer(DType dtype, int64_t offset) {
    return shifted(message("w->{}", short_name(dtype)) + "s", offset);
  }
  static std::string shifted(const std::string& pointer, int64_t offset) {
    return offset == 0 ? pointer : message("{} + {}", pointer, offset);
  }

  Counts used, peak;
};

class Source {
 public:
  /// Adds lines, which it indents by their braces. The pattern doubles its own.
  template <class... Args>
  void line(std::string_view pattern, const Args&... args) {
    add(message(pattern, args...));
  }
  /// Opens a loop over `i0`, `i1` and so on for each of those axes whose size is not 1. Returns how many.
  int open_loops(const Sizes& sizes, const Axes& axes);
  void close(int blocks = 1);

  const std::string& text() const { return text_; }

 private:
  void add(const std::string& lines);

  std::string text_;
  int depth_ = 0;
};

/// The sum of each loop's variable times its stride, and of an offset.
std::string index_text(const Strides& strides, int64_t offset = 0);

/// One element as a C constant.
std::string number_text(DType dtype, const std::byte* element);
/// The elements in braces.
std::string list_text(DType dtype, std::span<const std::byte> bytes);

/// Calls libm's functions for float32 if the dtype is that.
std::string in_precision(const std::string& text, DType dtype);

/// One step's arrays are `x0`, `x1`, ... and `y0`, ...
struct StepText {
  Source& source;
  Workspace& workspace;
  const KernelSetup& setup;
};

}  // namespace weft::detail::c
