#include "weft/io/file.h"

#include <filesystem>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weft/core/error.h"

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

void write_all(const File& file, const std::vector<Bytes>& pieces) {
  for (const Bytes piece : pieces) {
    require_success(piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file.get()) == 1);
  }
  require_success(std::fflush(file.get()) == 0);
}

/// Opens the file at `path` once no other writer has it. One that had it may have renamed it meanwhile.
File opened_alone(const std::string& path) {
  while (true) {
    File file = opened(path, "abe");
    flock(fileno(file.get()), LOCK_EX);  // Some cluster file systems have no locks, and writing there still works.
    struct stat held {};
    struct stat named {};
    require_success(fstat(fileno(file.get()), &held) == 0);
    if (stat(path.c_str(), &named) == 0 && named.st_ino == held.st_ino) return file;
  }
}

void replace(const fs::path& target, const std::vector<Bytes>& pieces) {
  // One fixed name, so that killed writers do not pile up files.
  const std::string partial = target.string() + ".partial";
  const File file = opened_alone(partial);
  try {
    require_success(ftruncate(fileno(file.get()), 0) == 0);
    if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(fileno(file.get()), old.st_mode);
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

std::string read_file(const std::string& path) {
  try {
    InputFile file(path);
    return file.read_text(file.remaining());
  } catch (const Error& error) {
    fail("cannot read {}: {}", path, error.what());
  }
}

void write_file(const std::string& path, const std::vector<Bytes>& pieces) {
  try {
    require(!path.empty(), "the file has no name");
    if (!fs::exists(path)) {
      replace(path, pieces);
    } else if (fs::is_regular_file(path)) {
      replace(fs::canonical(path), pieces);  // A link stays a link.
    } else {
      write_all(opened(path, "wbe"), pieces);
    }
  } catch (const std::runtime_error& error) {
    fail("cannot write {}: {}", path, error.what());
  }
}

}  // namespace weft::detail
