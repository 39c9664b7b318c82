// What the core knows of a device: memory that the host cannot read, and queues of work that it need not wait for.
#pragma once

#include <functional>
#include <string>

#include "weft/core/kernel/kernel_table.h"
#include "weft/core/tensor/device_memory.h"

namespace weft::detail {

/// One plan's work on one device, which is done in the order in which its kernels are launched.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Makes the kernels that have been prepared ready to launch.
  virtual void build() = 0;
  /// Calls `launch`, or repeats what it did before. For one `key`, it always launches the same on the same memory.
  virtual void replay(int64_t key, const std::function<void()>& launch) = 0;
  /// Has the device start on what has been launched.
  virtual void flush() = 0;
  /// Returns when all work is done. Throws the first error that a kernel met, and is then ready for more.
  virtual void wait() = 0;
};

class Device : public DeviceMemory {
 public:
  /// The backend whose kernels run here. It has "copy", "upload" and "download" for every dtype.
  virtual const std::string& backend() const = 0;
  virtual std::unique_ptr<Queue> new_queue(const PlanOptions& options) = 0;
};

/// What a device's kernel is prepared with, beyond what the host's are.
struct DeviceSetup {
  Queue* queue;
  const Origin* origin;  ///< To blame for an error that shows only when the queue is waited for.
  /// If so, the kernel must do nothing once an earlier one has met an error.
  bool writes_parameter;
};

}  // namespace weft::detail
