#pragma once

#include <map>

#include "weft/core/kernel/device.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail {

/// The arenas and scratch memory of one Program. Its plans never run at once, so they all use the same.
class SharedMemory {
 public:
  /// Blocks of one `level` are never in use at once. A block that is too small is left to those who hold it.
  std::shared_ptr<std::byte> at_least(Device* device, int level, int64_t bytes) {
    Block& block = blocks_[{device, level}];
    if (block.memory != nullptr && bytes <= block.bytes) return block.memory;
    // A size that has grown will grow again.
    const int64_t size = block.memory != nullptr ? bytes + bytes / 8 : bytes;
    const int64_t before = block.bytes;
    block = {device != nullptr ? device->allocate(size) : allocate_host(size), size};
    bytes_ += size - before;
    return block.memory;
  }

  /// Of the latest blocks. It changes whenever one is replaced.
  int64_t bytes() const { return bytes_; }

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    int64_t bytes = 0;
  };

  std::map<std::pair<Device*, int>, Block> blocks_;
  int64_t bytes_ = 0;
};

}  // namespace weft::detail
