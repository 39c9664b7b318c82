#include "weft/backends/cpu/cpu.h"

#include "weft/backends/cpu/parallel.h"
#include "weft/backends/cpu/passes/tiling.h"
#include "weft/backends/cpu/products/products.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/cpu/winograd/winograd.h"
#include "weft/backends/loops/fusion.h"
#include "weft/backends/machine/code.h"
#include "weft/backends/scalars/scalars.h"
#include "weft/ops/expand.h"

namespace weft::detail::cpu {
namespace {

void rewrite(Schedule& schedule, const PlanOptions& options) {
  const Optimizations& on = options.optimizations;
  if (on.scalars && on.fuse && on.machine_code && options.speculates && !options.trap_non_finite &&
      schedule.devices().empty() && machine::host_target() != nullptr && machine::Code::is_allowed()) {
    scalars::compile_tiny_steps(schedule);
  }
  if (on.in_place) patch_parameters(schedule);
  if (on.regroup_products) regroup_products(schedule, options);
  if (on.winograd) use_winograd(schedule, options);
}

void rewrite_laid_out(Schedule& schedule, const PlanOptions& options) {
  if (options.optimizations.fuse) fuse_nests(schedule, name);
  // The first value that is not finite must be found in the order of the ops, and not in that of the tiles.
  if (options.optimizations.tile && !options.trap_non_finite && schedule.devices().empty())
    tile_steps(schedule, options);
}

std::vector<std::string> describe_devices() {
  return {message("{} threads, {} instructions", default_threads(), instruction_set())};
}

}  // namespace

Values expand_node(const Graph& graph, const Node& node) {
  return expand(graph, node.op, values_of(graph, node.inputs), node.outputs);
}

BackendDef register_backend(KernelTable& kernels) {
  limit_instruction_set();
  BackendDef backend{.name = name,
                     .expand = expand_node,
                     .rewrite = rewrite,
                     .rewrite_laid_out = rewrite_laid_out,
                     .describe_devices = describe_devices};
  kernels.add_backend(backend);
  register_adam_kernel(kernels);
  register_attention_kernels(kernels);
  register_conv_kernels(kernels);
  register_factor_kernels(kernels);
  register_fourier_kernels(kernels);
  register_index_kernels(kernels);
  register_matmul_kernels(kernels);
  register_movement_kernels(kernels);
  register_nest_kernels(kernels);
  register_pool_kernels(kernels);
  register_product_sum_kernel(kernels);
  register_random_kernels(kernels);
  register_row_kernels(kernels);
  register_running_kernels(kernels);
  scalars::register_kernels(kernels);
  register_solve_kernels(kernels);
  register_tiled_kernel(kernels);
  register_winograd_conv_kernels(kernels);
  register_winograd_weight_kernels(kernels);
  return backend;
}

}  // namespace weft::detail::cpu
