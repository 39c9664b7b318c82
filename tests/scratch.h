#pragma once

#include <filesystem>
#include <string>

namespace weft::testing {

/// A new folder, which is removed with all in it when the test ends.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  /// The path of a file in the folder.
  std::string operator/(const std::string& name) const { return folder_ + "/" + name; }
  /// Writes a file, and returns its path.
  std::string write(const std::string& name, const std::string& bytes) const;
  /// Makes it the working folder until the test ends.
  void enter() const { std::filesystem::current_path(folder_); }

 private:
  std::string folder_;
  std::filesystem::path outer_ = std::filesystem::current_path();
};

/// The path of a file that is committed under tests/.
std::string fixture(const std::string& name);

}  // namespace weft::testing
