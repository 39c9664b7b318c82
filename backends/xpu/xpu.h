// The xpu backend: any OpenCL 1.2 device, with CLBlast for products.
#pragma once

#include "weft/core/kernel/kernel_table.h"

namespace weft::detail::xpu {

inline constexpr const char* name = "xpu";

void register_backend(KernelTable& kernels);

}  // namespace weft::detail::xpu
