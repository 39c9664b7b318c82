// The cuda backend: kernels by NVRTC, products by cuBLAS, convolutions by cuDNN, and steps replayed as CUDA graphs.
#pragma once

#include "weft/core/kernel/kernel_table.h"

namespace weft::detail::cuda {

inline constexpr const char* name = "cuda";

void register_backend(KernelTable& kernels);

/// Replaces the backend with one that needs no GPU: it compiles for an architecture (90 for sm_90), and its Programs
/// must only be planned. As a plan is made, `planned` is told how many cubins hold its kernels so far.
void register_compile_only_backend(KernelTable& kernels, int architecture, std::function<void(int64_t)> planned);

}  // namespace weft::detail::cuda
