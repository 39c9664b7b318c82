#include "weft/backends/device/kernel_source.h"

#include <algorithm>

#include "weft/backends/loops/c_text.h"
#include "weft/core/plan/transfers.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::device {
namespace {

// It leaves room for sums of a few such numbers.
constexpr int64_t max_narrow_index = int64_t{1} << 28;
// Further numbers are written into the text, which leaves room for the buffers that follow them.
constexpr size_t max_arguments_with_numbers = max_arguments / 2;
// What cuDNN and vector loads like best.
constexpr int64_t scratch_alignment = 256;

}  // namespace

Memory Memory::input(const KernelSetup& setup, size_t position) {
  return {Kind::input, position, setup.inputs[position].dtype};
}

Memory Memory::output(const KernelSetup& setup, size_t position) {
  return {Kind::output, position, setup.outputs[position].dtype};
}

Memory Memory::scratch(KernelSetup& setup, DType dtype, int64_t count) {
  const int64_t start = round_up(setup.scratch_bytes, scratch_alignment);
  setup.scratch_bytes = start + count * size_of(dtype);
  return {Kind::scratch, 0, dtype, start};
}

std::byte* Memory::address(const KernelCall& call) const {
  if (kind == Kind::input) return const_cast<std::byte*>(call.input(position)) + byte_offset;
  return (kind == Kind::output ? call.output(position) : call.scratch()) + byte_offset;
}

KernelSource::KernelSource(const KernelSetup& setup, int64_t items) : setup_(setup), items_(items), largest_(items) {
  for (const auto* arrays : {&setup.inputs, &setup.outputs}) {
    for (const Array& array : *arrays) largest_ = std::max(largest_, extent_of(array).count);
  }
  number("items", items);
}

void KernelSource::type(std::string_view name, DType dtype) {
  declarations_ += message("  typedef {} {};\n", type_name(dtype), name);
}

void KernelSource::buffer(std::string_view name, const Memory& memory) {
  buffers_.push_back(memory);
  buffer_parameters_.push_back(message("GLOBAL u8* {0}_memory, i64 {0}_start", name));
  declarations_ += message("  GLOBAL {0}{1}* {2} = (GLOBAL {1}*)({2}_memory + {2}_start);\n",
                           memory.kind == Memory::Kind::input ? "const " : "", type_name(memory.dtype), name);
}

void KernelSource::number(std::string_view name, int64_t value) {
  largest_ = std::max(largest_, std::abs(value));
  if (2 * buffers_.size() + numbers_.size() >= max_arguments_with_numbers) {
    declarations_ += message("  const Index {} = {};\n", name, value);
    return;
  }
  numbers_.push_back(value);
  number_parameters_.push_back(message("i64 {}_given", name));
  declarations_ += message("  const Index {0} = {0}_given;\n", name);
}

void KernelSource::numbers(std::initializer_list<std::pair<std::string_view, int64_t>> named) {
  for (const auto& [name, value] : named) number(name, value);
}

std::string KernelSource::unnamed_number(int64_t value) {
  std::string name = message("n{}", unnamed_count_++);
  number(name, value);
  return name;
}

std::vector<std::string> KernelSource::offsets(const std::string& position, const LoopNest& nest) {
  std::vector<std::string> coordinates(nest.sizes.size()), offsets;
  std::string rest = position;
  for (int64_t axis = std::ssize(nest.sizes) - 1; axis >= 0; --axis) {
    const std::string size = axis > 0 ? unnamed_number(nest.sizes[axis]) : "";
    coordinates[axis] = axis > 0 ? message("{} % {}", rest, size) : rest;
    rest += " / " + size;
  }
  // Strides of 0 and 1 show in the text, where they let the compiler use vectors.
  for (const Strides& strides : nest.strides) {
    const size_t same = std::ranges::find(nest.strides, strides) - nest.strides.begin();
    if (same < offsets.size() || strides == row_major_strides(nest.sizes)) {
      offsets.push_back(same < offsets.size() ? offsets[same] : position);
      continue;
    }
    std::vector<std::string> terms;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis] == 0) continue;
      terms.push_back(coordinates[axis] + (strides[axis] == 1 ? "" : " * " + unnamed_number(strides[axis])));
    }
    offsets.push_back(terms.empty() ? "0" : join(terms, " + "));
  }
  return offsets;
}

std::string KernelSource::failure(std::string problem, const std::string& value, const Origin& origin) {
  can_fail_ = true;
  const int64_t site = stream_of(setup_).add_fault(origin, std::move(problem));
  return message("report(fault, {}, {});", unnamed_number(site), value);
}

void KernelSource::text(std::string_view text) { body_ += message("  {}\n", text); }

Launch KernelSource::finish() {
  Stream& stream = stream_of(setup_);
  std::vector<const std::byte*> addresses(buffers_.size());
  const bool is_guarded = setup_.device->writes_parameter && stream.fault_record() != nullptr;
  if (can_fail_ || is_guarded) {
    addresses.push_back(stream.fault_record());
    buffer_parameters_.emplace_back("GLOBAL i64* fault, i64 fault_start");
  }
  const std::string source = message(
      "({}, {}) {{\n  typedef {} Index;\n{}  if (ITEM >= items_given{}) return;\n  const Index item = ITEM;\n{}}}\n",
      join(buffer_parameters_), join(number_parameters_), largest_ <= max_narrow_index ? "i32" : "i64", declarations_,
      is_guarded ? " || fault[0] != 0" : "", body_);
  const Stream::Function& function = stream.add_kernel(source, {addresses.size(), numbers_, items_});
  return [&function, buffers = buffers_, addresses](const KernelCall& call) mutable {
    for (size_t k = 0; k < buffers.size(); ++k) addresses[k] = buffers[k].address(call);
    function(addresses);
  };
}

Launch in_sequence(std::vector<Launch> launches) {
  return [launches = std::move(launches)](const KernelCall& call) {
    for (const Launch& launch : launches) launch(call);
  };
}

}  // namespace weft::detail::device
