#pragma once

#include <map>
#include <tuple>

#include "weft/core/plan/schedule.h"

namespace weft::detail {

/// The ops of the steps that copy between the host and a device. They copy the `extent_of` their input as it lies, so
/// the result has the same strides. The host must leave that memory alone until it has waited for the device.
struct Upload {
  static constexpr auto signature = "upload(x) -> y";

  TensorType infer(const TensorType& x) const { return x; }
};

struct Download {
  static constexpr auto signature = "download(x) -> y";

  TensorType infer(const TensorType& x) const { return x; }
};

inline bool is_upload(const Step& step) { return step.traits().on_device && step.op.get_if<Upload>() != nullptr; }
inline bool is_download(const Step& step) { return step.traits().on_device && step.op.get_if<Download>() != nullptr; }

/// The stretch of memory from an array's lowest element to its highest, in elements.
struct Extent {
  int64_t first;  ///< Relative to the array's own first element, so it is never positive.
  int64_t count;
};

Extent extent_of(const Array& array);

/// Brings values, which have their buffers, to where they are needed. No memory goes to the same place twice.
class Transfers {
 public:
  explicit Transfers(Schedule& schedule) : schedule_(schedule) {}

  /// The value on `device`, or on the host if that is null. It appends the steps that this takes.
  SlotId located(SlotId id, Device* device, const Origin& origin);
  /// The buffer of the same parameter on `device`.
  BufferId replica(BufferId parameter, Device* device);

 private:
  SlotId transferred(SlotId id, Device* device, const Origin& origin);

  Schedule& schedule_;
  std::map<std::pair<SlotId, Device*>, SlotId> slots_;
  std::map<std::tuple<BufferId, int64_t, int64_t, Device*>, BufferId> extents_;
  std::map<std::pair<const ParameterState*, Device*>, BufferId> replicas_;
};

}  // namespace weft::detail
