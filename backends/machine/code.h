#pragma once

#include <memory>
#include <span>

#include "weft/backends/machine/target.h"

namespace weft::detail::machine {

/// Machine code in pages of its own, which are never writable and executable at once.
class Code {
 public:
  /// Null if the process may not execute memory that it wrote. Equal routines share their code.
  static std::shared_ptr<const Code> of(Routine routine, const Target& target);

  static bool is_allowed() { return Code(std::array<uint8_t, 1>{}, 0).entry_ != nullptr; }

  Code(std::span<const uint8_t> bytes, int64_t frame_bytes);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  /// `frame` has `frame_bytes`, and is aligned like a vector.
  void operator()(Cursor* cursors, int64_t rows, int64_t columns, std::byte* frame) const {
    entry_(cursors, rows, columns, frame);
  }
  int64_t frame_bytes() const { return frame_bytes_; }

 private:
  void* pages_;
  size_t size_;
  int64_t frame_bytes_;
  Entry entry_ = nullptr;
};

}  // namespace weft::detail::machine
