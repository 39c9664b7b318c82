#pragma once

#include "weft/core/kernel/kernel_table.h"

namespace weft::detail::onednn {

void register_backend(KernelTable& kernels);

}  // namespace weft::detail::onednn
