#pragma once

#include "weft/backends/device/driver.h"

namespace weft::detail::cuda {

/// Of a device of this architecture: 90 for sm_90. Throws if NVRTC is not installed.
device::Driver::Description description_for(int architecture);

/// A driver of an earlier major version cannot load what NVRTC makes.
int compiler_major_version();

/// Throws an Error with the compiler's log if it fails.
std::string compile_to_cubin(const std::string& source, int architecture);

}  // namespace weft::detail::cuda
