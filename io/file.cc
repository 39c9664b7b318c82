#include "weft/io/file.h"

#include <algorithm>
#include <filesystem>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

void require_success(bool succeeded) {
  if (!succeeded) fail("{}", std::generic_category().message(errno));
}

File opened(const std::string& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode), std::fclose);
  require_success(file != nullptr);
  return file;
}

/// A stream that writes to the descriptor, or null if that is the result of a failed `open`.
File writing_to(int descriptor) { return {descriptor >= 0 ? fdopen(descriptor, "wb") : nullptr, std::fclose}; }

void write_all(const File& file, const std::vector<Bytes>& pieces) {
  for (const Bytes piece : pieces) {
    require_success(piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file.get()) == 1);
  }
  require_success(std::fflush(file.get()) == 0);
}

/// Waits until no other writer has the file, and says whether it is still the one at `path` then.
bool hold(const File& file, const std::string& path) {
  flock(fileno(file.get()), LOCK_EX);  // Some cluster file systems have no locks, and writing there still works.
  struct stat held {};
  struct stat named {};
  require_success(fstat(fileno(file.get()), &held) == 0);
  return lstat(path.c_str(), &named) == 0 && named.st_ino == held.st_ino;
}

/// A new file that no other writer has. What lies at `path` already is never written to, as it may be a link.
File created_alone(const std::string& path, mode_t mode) {
  while (true) {
    if (File file = writing_to(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode))) {
      if (hold(file, path)) return file;
      continue;
    }
    require_success(errno == EEXIST);
    const File other = writing_to(open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    const bool is_abandoned = other ? hold(other, path) : errno != ENOENT;
    require(!is_abandoned || unlink(path.c_str()) == 0 || errno == ENOENT, "{} is in the way", path);
  }
}

void replace(fs::path target, const std::vector<Bytes>& pieces) {
  while (fs::is_symlink(target)) target = target.parent_path() / fs::read_symlink(target);
  struct stat old {};
  const bool exists = stat(target.c_str(), &old) == 0;
  // Renaming asks only for the right to write the folder, and root passes every test of access.
  require(!exists || ((old.st_mode & 0222) != 0 && eaccess(target.c_str(), W_OK) == 0), "it is read-only");

  // One fixed name, so that killed writers do not pile up files.
  const std::string partial = target.string() + ".partial";
  const File file = created_alone(partial, exists ? 0600 : 0666);
  try {
    if (exists) fchmod(fileno(file.get()), old.st_mode);
    write_all(file, pieces);
    require_success(fsync(fileno(file.get())) == 0);
    require_success(std::rename(partial.c_str(), target.c_str()) == 0);
  } catch (const Error&) {
    std::remove(partial.c_str());
    throw;
  }
}

}  // namespace

InputFile::InputFile(const std::string& path) : file_(nullptr, std::fclose) {
  struct stat status {};
  require_success(stat(path.c_str(), &status) == 0);
  require(S_ISREG(status.st_mode), "it is not a regular file");
  file_ = opened(path, "rbe");
  // The size is that of the file that was opened, even if a writer has just replaced it.
  require_success(fstat(fileno(file_.get()), &status) == 0);
  remaining_ = status.st_size;

  constexpr std::string_view lfs_start = "version https://git-lfs.github.com/spec/";
  std::string start(lfs_start.size(), '\0');
  const bool is_pointer = pread(fileno(file_.get()), start.data(), start.size(), 0) > 0 && start == lfs_start;
  require(!is_pointer, "it is a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`");
}

InputFile::InputFile(std::span<char> bytes)
    : file_(fmemopen(bytes.data(), bytes.size(), "rb"), std::fclose), remaining_(std::ssize(bytes)) {
  require_success(file_ != nullptr);
}

void InputFile::read(std::span<std::byte> bytes) {
  if (!bytes.empty() && std::fread(bytes.data(), bytes.size(), 1, file_.get()) != 1) {
    require_success(std::ferror(file_.get()) == 0);
    fail("it is cut short");
  }
  remaining_ -= std::ssize(bytes);
}

std::string InputFile::read_text(int64_t count) {
  require(count >= 0 && count <= remaining_, "it is cut short");
  std::string text(count, '\0');
  read(std::as_writable_bytes(std::span(text)));
  return text;
}

void InputFile::skip(int64_t count) {
  require(count >= 0 && count <= remaining_, "it is cut short");
  require_success(fseeko(file_.get(), count, SEEK_CUR) == 0);
  remaining_ -= count;
}

void InputFile::read_at(int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(fileno(file_.get()), bytes.data(), bytes.size(), offset);
    require_success(count >= 0);
    require(count > 0, "it is cut short");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

std::string read_file(const std::string& path) {
  return in_context("cannot read " + path, [&] {
    InputFile file(path);
    return file.read_text(file.remaining());
  });
}

std::string file_beside(const std::string& owner, const std::string& name) {
  require(!name.empty() && name.find('\0') == std::string::npos, "it is not the name of a file");
  try {
    const fs::path relative = fs::path(name).lexically_normal();
    const fs::path folder = fs::canonical(fs::absolute(owner).parent_path());
    const bool stays = relative.is_relative() && *relative.begin() != "..";
    const fs::path file = stays ? fs::canonical(folder / relative) : fs::path();
    // Hugging Face's cache links all of a model's files into one other folder.
    require(stays && (std::ranges::mismatch(folder, file).in1 == folder.end() ||
                      file.parent_path() == fs::canonical(owner).parent_path()),
            "it lies outside the model's folder");
    return file;
  } catch (const fs::filesystem_error& error) {
    fail("{}", error.code().message());
  }
}

void write_file(const std::string& path, const std::vector<Bytes>& pieces) {
  try {
    require(!path.empty(), "the file has no name");
    if (!fs::exists(path) || fs::is_regular_file(path)) {
      replace(path, pieces);
    } else {
      write_all(opened(path, "wbe"), pieces);
    }
  } catch (const std::runtime_error& error) {
    fail("cannot write {}: {}", path, error.what());
  }
}

}  // namespace weft::detail
