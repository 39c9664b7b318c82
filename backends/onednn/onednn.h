#pragma once

#include "weft/core/kernel/registry.h"

namespace weft::detail::onednn {

void register_backend(KernelRegistry& kernels);

}  // namespace weft::detail::onednn
