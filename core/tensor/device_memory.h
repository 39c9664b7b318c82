#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weft::detail {

/// The memory of a device. Its addresses take offsets as the host's do, but only the device can follow them.
/// Any thread may call it, and it outlives all that it allocates.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  /// At least one byte, with arbitrary contents. Throws an Error when there is too little.
  virtual std::shared_ptr<std::byte> allocate(int64_t bytes) = 0;
  /// Both copy at least one byte, and return when it has arrived.
  virtual void write(std::byte* device, const std::byte* host, int64_t bytes) = 0;
  virtual void read(std::byte* host, const std::byte* device, int64_t bytes) = 0;
};

}  // namespace weft::detail
