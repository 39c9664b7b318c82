// The kernels that a device has built, in memory and on disk.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weft/backends/device/driver.h"
#include "weft/core/hash.h"
#include "weft/core/log.h"

namespace weft::detail::device {
namespace {

namespace fs = std::filesystem;

constexpr const char* file_format = "weft kernels 1\n";
constexpr const char* file_extension = ".weft-kernels";
constexpr uintmax_t max_kept_bytes = uintmax_t{256} << 20;

std::string digest(std::string_view bytes) {
  uint64_t hash = 0;
  for (const char byte : bytes) hash = hash_combine(hash, static_cast<unsigned char>(byte));
  return std::to_string(hash);
}

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

File file_of(int descriptor, const char* mode) {
  return {descriptor >= 0 ? fdopen(descriptor, mode) : nullptr, fclose};
}

/// A binary is code that this process runs, so nobody else may have had a hand in it.
bool is_own(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

fs::path default_folder() {
  if (const char* folder = std::getenv("XDG_CACHE_HOME"); folder != nullptr && *folder != 0) {
    return fs::path(folder) / "weft/kernels";
  }
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path(home) / ".cache/weft/kernels" : fs::path();
}

/// Makes the folder if need be. Empty if nothing is to be kept.
fs::path cache_folder() {
  const char* chosen = std::getenv("WEFT_KERNEL_CACHE");
  fs::path folder = chosen != nullptr ? chosen : default_folder();
  if (folder.empty()) return {};
  std::error_code error;
  // A folder that the user chose, or linked to, may serve other ends, and keeps its mode.
  if (fs::create_directories(folder, error) || (chosen == nullptr && !fs::is_symlink(folder, error))) {
    fs::permissions(folder, fs::perms::owner_all, error);
  }
  struct stat status {};
  if (stat(folder.c_str(), &status) == 0 && is_own(status)) return folder;
  log(LogLevel::info, message("keeps no compiled kernels in {}: it is no folder of this user alone", folder.string()));
  return {};
}

// A file holds its whole key, a line with the binary's digest, and the binary. Drivers crash on damaged binaries.

/// Empty unless the file is this user's, is no link, is whole, and is that of the key.
std::string read_binary(const fs::path& path, const std::string& key) {
  const File file = file_of(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), "rb");
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0 || !S_ISREG(status.st_mode) || !is_own(status)) return "";
  std::string content(std::min<uintmax_t>(status.st_size, max_kept_bytes), '\0');
  content.resize(std::fread(content.data(), 1, content.size(), file.get()));
  const size_t line_end = content.find('\n', key.size());
  if (line_end == std::string::npos) return "";
  std::string binary = content.substr(line_end + 1);
  return content.substr(0, line_end) == key + digest(binary) ? binary : "";
}

/// Removes the oldest programs beyond the limit. Other processes may be doing the same, so errors are ignored.
void make_room(const fs::path& folder) {
  std::error_code error;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> files;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    if (file->path().extension() == file_extension) files.emplace(file->last_write_time(error), file->path());
  }
  uintmax_t kept = 0;
  for (const auto& [time, path] : files) {
    const uintmax_t bytes = fs::file_size(path, error);
    if (error) continue;
    kept += bytes;
    if (kept > max_kept_bytes) fs::remove(path, error);
  }
}

void write_binary(const fs::path& path, const std::string& key, const std::string& binary) {
  make_room(path.parent_path());
  const std::string content = key + digest(binary) + '\n' + binary;
  std::string partial = path.string() + ".XXXXXX";
  // The file is new, and only its owner can read it.
  if (const File file = file_of(mkostemp(partial.data(), O_CLOEXEC), "wb")) {
    const bool is_whole =
        std::fwrite(content.data(), content.size(), 1, file.get()) == 1 && std::fflush(file.get()) == 0;
    if (is_whole && std::rename(partial.c_str(), path.c_str()) == 0) return;
    std::remove(partial.c_str());
  }
  log(LogLevel::info, message("cannot keep compiled kernels in {}", path.parent_path().string()));
}

}  // namespace

std::vector<BuiltKernel> Driver::kernels(const std::vector<std::string>& sources) {
  const std::lock_guard lock(kernels_mutex_);
  std::unordered_map<std::string, std::string> new_names;
  std::string program;
  for (const std::string& source : sources) {
    const std::string name = message("weft_{}", new_names.size());
    if (!kernels_.contains(source) && new_names.emplace(source, name).second)
      program += message("\nKERNEL {}{}", name, source);
  }
  if (!program.empty()) {
    if (logs(LogLevel::debug)) log(LogLevel::debug, message("kernels for {}:{}", backend(), program));
    const Module module = load_or_compile(prelude(description_.dialect, description_.has_float64) + program);
    for (const auto& [source, name] : new_names) kernels_.emplace(source, BuiltKernel{module, name});
  }
  std::vector<BuiltKernel> built;
  built.reserve(sources.size());
  for (const std::string& source : sources) built.push_back(kernels_.at(source));
  return built;
}

Module Driver::load_or_compile(const std::string& program) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return compile(program, nullptr);
  const std::string key = file_format + description_.compiler + "\n" + program;
  const fs::path path = folder / (backend() + "-" + digest(key) + file_extension);
  std::string binary = read_binary(path, key);
  try {
    if (!binary.empty()) return load(binary);
  } catch (const Error& error) {
    log(LogLevel::info, message("compiling {} anew: {}", path.string(), error.what()));
  }
  Module module = compile(program, &binary);
  if (!binary.empty()) write_binary(path, key, binary);
  return module;
}

}  // namespace weft::detail::device
