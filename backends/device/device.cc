// The backend that any Driver makes.
#include <algorithm>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/device/kernels/kernels.h"
#include "weft/backends/loops/fusion.h"

namespace weft::detail::device {
namespace {

// Each array takes two of a kernel's arguments, and a total as many again for its parts.
constexpr FusionLimits fusion_limits{max_arguments / 4, true};

bool has_float64(const Op& op, const InputTypes& inputs) {
  const auto is_wide = [](const TensorType& type) { return real_dtype(type.dtype) == f64; };
  return std::ranges::any_of(inputs, [&](const TensorType* input) { return input != nullptr && is_wide(*input); }) ||
         std::ranges::any_of(op.body().call_infer(inputs), is_wide);
}

}  // namespace

void Registrar::add(const std::string& name, Layout layout, const std::vector<DType>& dtypes, KernelDef kernel) const {
  kernel.traits.on_device = true;
  kernel.decline = [driver = driver_, decline = kernel.decline](const Op& op, const InputTypes& inputs) -> std::string {
    if (!driver().description().has_float64 && has_float64(op, inputs)) return "the device has no float64";
    return decline ? decline(op, inputs) : "";
  };
  kernels_.add(name, backend_, layout, dtypes, std::move(kernel));
}

void Registrar::add_mover(const std::string& name, Layout layout, KernelDef kernel) const {
  kernel.traits.on_device = true;
  kernels_.add(name, backend_, layout, dtypes_of(all_kinds), std::move(kernel));
}

Launch call_routine(Stream::Routine routine, const Memory& first, const Memory& second, const Memory& result) {
  return [=, routine = std::move(routine)](const KernelCall& call) {
    routine(first.address(call), second.address(call), result.address(call));
  };
}

void register_backend(KernelTable& kernels, const std::string& name, const std::function<Driver&()>& driver,
                      std::vector<std::string> (*describe_devices)()) {
  const auto rewrite = [name](Schedule& schedule, const PlanOptions& options) {
    if (options.optimizations.fuse) fuse_nests(schedule, name, fusion_limits);
  };
  kernels.add_backend({.name = name,
                       .fallback = cpu::name,
                       .expand = cpu::expand_node,
                       .rewrite_laid_out = rewrite,
                       .describe_devices = describe_devices,
                       .device = driver});
  const Registrar registrar(kernels, name, driver);
  register_conv_kernels(registrar);
  register_matmul_kernels(registrar);
  register_movement_kernels(registrar);
  register_nest_kernels(registrar);
  register_pool_kernels(registrar);
  register_random_kernels(registrar);
  register_running_kernels(registrar);
}

}  // namespace weft::detail::device
