#include "weft/backends/device/shared_library.h"

#include <dlfcn.h>

namespace weft::detail::device {

SharedLibrary::SharedLibrary(const std::string& file, const std::string& folder)
    : file_(file), handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  const std::string problem = dlerror();
  if (!folder.empty()) handle_ = dlopen((folder + "/" + file).c_str(), RTLD_NOW | RTLD_LOCAL);
  require(handle_ != nullptr, "cannot load {}", problem);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  require(address != nullptr, "{} has no function {}", file_, name);
  return address;
}

}  // namespace weft::detail::device
