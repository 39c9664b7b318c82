#include "weft/backends/onednn/onednn.h"

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/onednn/primitive.h"

namespace weft::detail::onednn {
namespace {

std::vector<std::string> describe_devices() {
  const dnnl::version_t& version = *dnnl::version();
  return {message("oneDNN {}.{}.{} on the CPU, {} bfloat16", version.major, version.minor, version.patch,
                  supported_dtypes().size() > 1 ? "with" : "without")};
}

}  // namespace

void register_backend(KernelTable& kernels) {
  kernels.add_backend({.name = name,
                       .fallback = cpu::name,
                       .fallback_is_free = true,
                       .expand = cpu::expand_node,
                       .describe_devices = describe_devices});
  register_conv_kernels(kernels);
  register_matmul_kernels(kernels);
  register_slice_kernels(kernels);
}

}  // namespace weft::detail::onednn
