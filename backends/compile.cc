#include "weft/backends/compile.h"

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/parallel.h"
#include "weft/backends/cuda/cuda.h"
#include "weft/backends/onednn/onednn.h"
#include "weft/backends/xpu/xpu.h"
#include "weft/ops/index/subscript.h"

namespace weft {
namespace {

constexpr int max_threads = 1024;

Tensor computed_from(const Tensor& tensor, const std::function<Value(const Value&)>& build) {
  const Value x = Graph().input("tensor", tensor.dtype(), tensor.type().shape);
  return compile({x}, {build(x)}, {.backend = Backend::cpu, .optimizations = {.machine_code = false}})(tensor)[0];
}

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

const Tensor Tensor::operator[](const Subscript& subscript) const {
  return computed_from(*this, [&](const Value& x) { return x[subscript]; });
}

Tensor updated(const Tensor& x, const Subscript& subscript, const Operand& value) {
  return computed_from(x, [&](const Value& same) { return updated({same, subscript.where}, subscript, value); });
}

}  // namespace weft
