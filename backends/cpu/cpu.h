// The cpu backend, which has a kernel for every primitive op and dtype.
#pragma once

#include "weft/core/kernel/kernel_table.h"

namespace weft::detail::cpu {

inline constexpr const char* name = "cpu";

/// Returns what it registered, for other backends to start from.
BackendDef register_backend(KernelTable& kernels);

/// `BackendDef::expand` by an op's own decomposition.
Values expand_node(const Graph& graph, const Node& node);

inline std::vector<DType> vector_dtypes() { return {f32, f64}; }
inline std::vector<DType> every_dtype() { return {all_dtypes.begin(), all_dtypes.end()}; }

inline bool may_always_overwrite(const Op& /*op*/, size_t /*input*/, size_t /*output*/) { return true; }

/// Gives a kernel that patches to each step which adds to a few rows of a parameter.
void patch_parameters(Schedule& schedule);

void register_adam_kernel(KernelTable& kernels);
void register_attention_kernels(KernelTable& kernels);
void register_conv_kernels(KernelTable& kernels);
void register_factor_kernels(KernelTable& kernels);
void register_fourier_kernels(KernelTable& kernels);
void register_index_kernels(KernelTable& kernels);
void register_matmul_kernels(KernelTable& kernels);
void register_movement_kernels(KernelTable& kernels);
void register_nest_kernels(KernelTable& kernels);
void register_pool_kernels(KernelTable& kernels);
void register_product_sum_kernel(KernelTable& kernels);
void register_random_kernels(KernelTable& kernels);
void register_row_kernels(KernelTable& kernels);
void register_running_kernels(KernelTable& kernels);
void register_solve_kernels(KernelTable& kernels);
void register_tiled_kernel(KernelTable& kernels);

}  // namespace weft::detail::cpu
