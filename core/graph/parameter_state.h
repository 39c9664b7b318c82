#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <string>

#include "weft/core/tensor/device_memory.h"
#include "weft/core/tensor/tensor.h"

namespace weft::detail {

/// What the handles of one Parameter share: a replica of its value on the host, and one on each device that uses it.
/// Many threads may read it at once, while none writes it.
class ParameterState {
 public:
  /// Its memory never moves, so plans may keep the address.
  struct Replica {
    Replica(DeviceMemory* device, std::shared_ptr<std::byte> memory) : device(device), memory(std::move(memory)) {}

    DeviceMemory* device;  ///< Null on the host.
    std::shared_ptr<std::byte> memory;
    std::atomic<uint64_t> version = 0;
  };

  ParameterState(Tensor initial, std::string name);

  const std::string& name() const { return name_; }
  const TensorType& type() const { return type_; }
  int64_t bytes() const { return bytes_; }

  /// The present value where it lies on the host. The next write changes it.
  Tensor view();

  /// A device's replica is made when it is first asked for, and is stale then.
  Replica& replica_on(DeviceMemory* device);
  /// Brings a replica up to date.
  void refresh(Replica& replica) {
    if (!is_current(replica)) copy_newest_to(replica);
  }
  /// Makes what the replica holds the parameter's value, and all others stale.
  void mark_written(Replica& replica) {
    const uint64_t next = version_.load(std::memory_order_relaxed) + 1;
    version_.store(next, std::memory_order_relaxed);
    replica.version.store(next, std::memory_order_release);
  }

 private:
  bool is_current(const Replica& replica) const { return replica.version == version_; }
  void copy_newest_to(Replica& replica);

  std::string name_;
  TensorType type_;
  int64_t bytes_;
  std::atomic<uint64_t> version_ = 0;
  std::list<Replica> replicas_;  // The host's is first.
  std::mutex mutex_;
};

}  // namespace weft::detail
