#include "weft/backends/device/shared_library.h"

#include <dlfcn.h>

namespace weft::detail::device {

SharedLibrary::SharedLibrary(const std::string& path)
    : file_(path.substr(path.rfind('/') + 1)), handle_(dlopen(file_.c_str(), RTLD_NOW)) {
  if (handle_ == nullptr) handle_ = dlopen(path.c_str(), RTLD_NOW);
  if (handle_ == nullptr) fail("cannot load {}", dlerror());
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  require(address != nullptr, "{} has no function {}", file_, name);
  return address;
}

void SharedLibrary::load_beside(const char* function, const std::string& file) const {
  Dl_info found{};
  if (dladdr(symbol(function), &found) == 0) return;
  const std::string path = found.dli_fname;
  dlopen((path.substr(0, path.rfind('/') + 1) + file).c_str(), RTLD_NOW);
}

}  // namespace weft::detail::device
