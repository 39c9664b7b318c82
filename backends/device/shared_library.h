#pragma once

#include <string>

#include "weft/core/error.h"
#include "weft/core/log.h"

namespace weft::detail::device {

/// A library that is loaded when it is first needed, so that programs start without it. It stays loaded.
class SharedLibrary {
 public:
  /// Loads a file of this name from where the system's loader looks, or else `path` itself. Throws an Error if it
  /// cannot.
  explicit SharedLibrary(const std::string& path);

  /// Throws an Error if the library has no such symbol.
  void* symbol(const char* name) const;

  /// Loads a file from the folder of the library that defines `function`, if it is there.
  void load_beside(const char* function, const std::string& file) const;

 private:
  std::string file_;
  void* handle_;
};

/// For a library that only makes things faster. Null, with a line in the log, if it cannot be loaded.
template <class Library>
const Library* library_if_installed() {
  static const Library* const library = []() -> const Library* {
    try {
      return new Library;
    } catch (const Error& error) {
      log(LogLevel::info, message("slower kernels stand in for a library: {}", error.what()));
      return nullptr;
    }
  }();
  return library;
}

}  // namespace weft::detail::device

#define WEFT_QUOTED(text) #text
/// In a struct derived from SharedLibrary, a member that is the library's function of this name. The name is expanded
/// first, because CUDA's headers rename functions to their latest versions.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name.
#define WEFT_IMPORT(name) const decltype(&::name) name = reinterpret_cast<decltype(&::name)>(symbol(WEFT_QUOTED(name)))
