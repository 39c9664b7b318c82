// Reading and writing whole files. Not public API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "weft/core/error.h"

namespace weft::detail {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

/// Whatever the locale.
inline std::string capitals(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

/// What `work` returns. Its errors open with `context`, which names the file or the function.
template <class Work>
auto in_context(const std::string& context, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", context, error.what());
  }
}

/// A regular file, read from its start to its end. Errors give the cause, and leave naming the file to the caller.
class InputFile {
 public:
  /// Throws if it is a Git LFS pointer, which a clone holds in place of a large file.
  explicit InputFile(const std::string& path);
  /// Reads bytes in memory, which must outlive it, as if they were a file.
  explicit InputFile(std::span<char> bytes);

  /// The bytes that are not read yet.
  int64_t remaining() const { return remaining_; }
  /// Each of these throws if the file has too few bytes, before it allocates any.
  void read(std::span<std::byte> bytes);
  std::string read_text(int64_t count);
  void skip(int64_t count);
  /// From any place, without moving on.
  void read_at(int64_t offset, std::span<std::byte> bytes) const;

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  int64_t remaining_ = 0;
};

/// All of a file. Errors name it.
std::string read_file(const std::string& path);

/// The real path of a file that the file at `owner` names. Throws unless it lies in the owner's folder or below it.
std::string file_beside(const std::string& owner, const std::string& name);

/// Replaces a file with the pieces, atomically: after a crash or an error it is the old file or the new one, whole.
/// The bytes go to "PATH.partial" first. A link stays a link, a read-only file is refused, and a device or a pipe is
/// written directly.
void write_file(const std::string& path, const std::vector<Bytes>& pieces);

}  // namespace weft::detail
