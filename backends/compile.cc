#include "weft/backends/compile.h"

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/parallel.h"
#include "weft/backends/cuda/cuda.h"
#include "weft/backends/onednn/onednn.h"
#include "weft/backends/xpu/xpu.h"

namespace weft {
namespace {

constexpr int max_threads = 1024;

KernelRegistry builtin_kernels() {
  KernelRegistry registry;
  detail::KernelTable& kernels = detail::KernelTable::to_edit(registry);
  detail::BackendDef automatic = detail::cpu::register_backend(kernels);
  automatic.name = Backend::automatic;
  automatic.describe_devices = nullptr;
#ifdef WEFT_HAS_ONEDNN
  detail::onednn::register_backend(kernels);
  automatic.borrows = Backend::onednn;
#endif
#ifdef WEFT_HAS_CUDA
  detail::cuda::register_backend(kernels);
#endif
#ifdef WEFT_HAS_XPU
  detail::xpu::register_backend(kernels);
#endif
  kernels.add_backend(automatic);
  return registry;
}

}  // namespace

KernelRegistry& default_kernels() {
  static KernelRegistry kernels = builtin_kernels();
  return kernels;
}

Program compile(const Values& inputs, const Values& outputs, const CompileOptions& options) {
  require(options.threads >= 0 && options.threads <= max_threads, "compile: threads must be from 0 to {}, not {}",
          max_threads, options.threads);
  const int threads = options.threads > 0 ? options.threads : detail::cpu::default_threads();
  return {
      inputs,
      outputs,
      options.updates,
      options.kernels ? *options.kernels : default_kernels(),
      {options.backend, options.strict, threads, options.optimizations, options.trap_non_finite, options.allow_tf32}};
}

Tensor evaluate(const Value& value, const CompileOptions& options) { return compile({}, {value}, options)()[0]; }

}  // namespace weft
