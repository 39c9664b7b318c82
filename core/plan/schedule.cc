#include "weft/core/plan/schedule.h"

#include <algorithm>

#include "weft/core/plan/transfers.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail {

std::vector<Step> Schedule::take_steps() {
  std::vector<Step> taken = std::exchange(steps, {});
  steps.reserve(taken.size() + taken.size() / 8);
  return taken;
}

void Schedule::add_fallback(const std::string& op) {
  if (std::ranges::count(fallbacks, op) == 0) fallbacks.push_back(op);
}

SlotId Schedule::add_slot(Slot slot) {
  slots.push_back(std::move(slot));
  return static_cast<SlotId>(slots.size()) - 1;
}

BufferId Schedule::add_buffer(DType dtype, int64_t count, bool constant, Device* device) {
  Buffer buffer{.bytes = count * size_of(dtype), .device = device};
  if (constant) {
    buffer.kind = Buffer::Kind::constant;
    if (device != nullptr) {
      buffer.device_constant = device->allocate(buffer.bytes);
    } else {
      buffer.constant = std::make_shared<const Tensor>(Tensor::uninitialized(dtype, {count}));
    }
  }
  buffers.push_back(std::move(buffer));
  return static_cast<BufferId>(buffers.size()) - 1;
}

void Schedule::allocate(SlotId slot, Device* device) {
  slots[slot].buffer = add_buffer(slots[slot].array.dtype, slots[slot].array.count(), slots[slot].constant, device);
}

Device* Schedule::device_of(SlotId slot) const {
  return slots[slot].buffer != none ? buffers[slots[slot].buffer].device : nullptr;
}

Device* Schedule::device_of(const Step& step) const {
  return step.traits().on_device ? &table->backend(step.entry->key.backend).device() : nullptr;
}

std::vector<Device*> Schedule::devices() const {
  std::vector<Device*> found;
  for (const Step& step : steps) {
    Device* device = device_of(step);
    if (device != nullptr && std::ranges::count(found, device) == 0) found.push_back(device);
  }
  return found;
}

bool Schedule::writes_parameter(const Step& step) const {
  return std::ranges::any_of(
      step.outputs, [&](SlotId output) { return buffers[slots[output].buffer].kind == Buffer::Kind::parameter; });
}

Step Schedule::copy_step(SlotId source, Sizes strides, const Origin& origin) {
  const Array array{slots[source].array.dtype, slots[source].array.sizes, std::move(strides), true};
  const Op copy = Copy{};
  const Device* device = device_of(source);
  const std::string& backend = device != nullptr ? device->backend() : host;
  Step step{copy, &table->at(copy.name(), backend, array.dtype), {source}, {add_slot({array})}, origin};
  if (step.origin.op == nullptr) step.origin.op = &copy.signature();
  if (array.count() == 0) step.when = Step::When::never;
  return step;
}

KernelSetup Schedule::setup_of(const Step& step, int threads) const {
  KernelSetup setup{.op = step.op, .inputs = {}, .outputs = {}, .threads = threads, .machine_code = machine_code};
  setup.inputs.reserve(step.inputs.size());
  for (const SlotId input : step.inputs) {
    setup.inputs.push_back(input != none ? slots[input].array : Array{});
    setup.inputs.back().present = input != none;
  }
  for (const SlotId output : step.outputs) setup.outputs.push_back(slots[output].array);
  return setup;
}

bool Schedule::fills_own_buffer(SlotId slot) const {
  const Array& array = slots[slot].array;
  const Buffer& buffer = buffers[slots[slot].buffer];
  return buffer.kind == Buffer::Kind::arena && buffer.bytes == array.count() * size_of(array.dtype) &&
         same_places(array.sizes, array.strides, row_major_strides(array.sizes));
}

bool Schedule::may_write_over(const Step& step, size_t output, BufferId buffer) const {
  if (step.traits().may_overwrite == nullptr) return false;
  const Array& written = slots[step.outputs[output]].array;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (!step.reads(i) || slots[step.inputs[i]].buffer != buffer) continue;
    const Slot& read = slots[step.inputs[i]];
    const bool coincide = read.offset == 0 && read.array.dtype == written.dtype && read.array.sizes == written.sizes &&
                          same_places(written.sizes, read.array.strides, written.strides);
    if (!coincide || !step.traits().may_overwrite(step.op, i, output)) return false;
  }
  return true;
}

std::vector<int32_t> Schedule::use_counts() const {
  std::vector<int32_t> uses(slots.size());
  for (const Step& step : steps) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.reads(i)) ++uses[step.inputs[i]];
    }
  }
  for (const SlotId result : results) ++uses[result];
  for (const Write& write : writes) ++uses[write.value];
  return uses;
}

std::vector<int64_t> Schedule::last_readers() const {
  std::vector<int64_t> last(buffers.size(), none);
  for (int64_t s = 0; s < std::ssize(steps); ++s) {
    const Step& step = steps[s];
    for (size_t i = 0; i < step.inputs.size() && step.when == Step::When::each_run; ++i) {
      if (!step.reads(i)) continue;
      int64_t& reader = last[slots[step.inputs[i]].buffer];
      reader = is_upload(step) ? std::ssize(steps) : std::max(reader, s);
    }
  }
  return last;
}

}  // namespace weft::detail
