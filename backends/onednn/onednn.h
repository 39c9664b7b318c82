#pragma once

#include "weft/core/runtime/registry.h"

namespace weft::detail::onednn {

void register_backend(KernelRegistry& kernels);

}  // namespace weft::detail::onednn
