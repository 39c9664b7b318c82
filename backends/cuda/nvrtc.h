#pragma once

#include "weft/backends/device/driver.h"

namespace weft::detail::cuda {

/// A device whose kernels NVRTC compiles.
class NvrtcDriver : public device::Driver {
 public:
  /// `architecture` is 90 for sm_90. Throws if NVRTC is not installed.
  explicit NvrtcDriver(int architecture);

  device::Module compile(const std::string& source, std::string* binary) final;

 private:
  int architecture_;
};

/// A driver of an earlier major version cannot load what NVRTC makes.
int compiler_major_version();

}  // namespace weft::detail::cuda
