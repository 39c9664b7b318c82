#include "weft/core/plan/transfers.h"

#include <algorithm>

namespace weft::detail {

Extent extent_of(const Array& array) {
  if (array.count() == 0) return {0, 0};
  Extent extent{0, 1};
  for (size_t axis = 0; axis < array.strides.size(); ++axis) {
    const int64_t reach = (array.sizes[axis] - 1) * array.strides[axis];
    extent.first += std::min<int64_t>(reach, 0);
    extent.count += std::abs(reach);
  }
  return extent;
}

SlotId Transfers::located(SlotId id, Device* device, const Origin& origin) {
  Slot slot = schedule_.slots[id];
  const Buffer& buffer = schedule_.buffers[slot.buffer];
  if (buffer.device == device) return id;
  if (slot.array.count() == 0) {
    slot.buffer = schedule_.add_buffer(slot.array.dtype, 0, slot.constant, device);
    slot.offset = 0;
    return schedule_.add_slot(std::move(slot));
  }
  if (const auto known = slots_.find({id, device}); known != slots_.end()) return known->second;
  if (buffer.kind == Buffer::Kind::parameter) {
    slot.buffer = replica(slot.buffer, device);
    return slots_[{id, device}] = schedule_.add_slot(std::move(slot));
  }
  // Two devices meet on the host.
  const SlotId source = device != nullptr ? located(id, nullptr, origin) : id;
  return slots_[{id, device}] = transferred(source, device, origin);
}

BufferId Transfers::replica(BufferId parameter, Device* device) {
  Buffer buffer = schedule_.buffers[parameter];
  if (buffer.device == device) return parameter;
  const ParameterState* state = &Access::state(buffer.parameter);
  replicas_.try_emplace({state, buffer.device}, parameter);
  const auto [found, is_new] = replicas_.try_emplace({state, device}, static_cast<BufferId>(schedule_.buffers.size()));
  buffer.device = device;
  if (is_new) schedule_.buffers.push_back(std::move(buffer));
  return found->second;
}

SlotId Transfers::transferred(SlotId id, Device* device, const Origin& origin) {
  Slot slot = schedule_.slots[id];
  const Buffer source = schedule_.buffers[slot.buffer];
  const bool is_constant = source.kind == Buffer::Kind::constant;
  const Extent extent = extent_of(slot.array);
  const auto [found, is_new] = extents_.try_emplace({slot.buffer, slot.offset + extent.first, extent.count, device});
  if (is_new) found->second = schedule_.add_buffer(slot.array.dtype, extent.count, is_constant, device);
  slot.buffer = found->second;
  slot.offset = -extent.first;
  const SlotId result = schedule_.add_slot(slot);
  if (!is_new) return result;

  const Op op = device != nullptr ? Op(Upload{}) : Op(Download{});
  const std::string& backend = (device != nullptr ? device : source.device)->backend();
  Step step{op, &schedule_.table->at(op.name(), backend, slot.array.dtype), {id}, {result}, origin};
  if (step.origin.op == nullptr) step.origin.op = &op.signature();
  if (is_constant) step.when = Step::When::at_planning;
  schedule_.steps.push_back(std::move(step));
  return result;
}

}  // namespace weft::detail
