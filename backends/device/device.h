// The backend that any Driver makes.
#pragma once

#include "weft/backends/device/driver.h"
#include "weft/core/kernel/kernel_table.h"

namespace weft::detail::device {

/// Registers a backend that falls back to `cpu`. `driver` is called when the device is needed, and not before.
void register_backend(KernelTable& kernels, const std::string& name, const std::function<Driver&()>& driver,
                      std::vector<std::string> (*describe_devices)() = nullptr);

}  // namespace weft::detail::device
