#include <cublas_v2.h>

#include "weft/backends/cuda/gpu.h"

namespace weft::detail::cuda {
namespace {

// With a workspace of ours, cuBLAS allocates nothing while a graph is recorded.
constexpr int64_t workspace_bytes = int64_t{4} << 20;

struct Cublas : device::SharedLibrary {
  Cublas() : SharedLibrary(WEFT_CUBLAS) {}

  WEFT_IMPORT(cublasCreate);
  WEFT_IMPORT(cublasDestroy);
  WEFT_IMPORT(cublasDgemmStridedBatched);
  WEFT_IMPORT(cublasGetStatusString);
  WEFT_IMPORT(cublasSetMathMode);
  WEFT_IMPORT(cublasSetStream);
  WEFT_IMPORT(cublasSetWorkspace);
  WEFT_IMPORT(cublasSgemmStridedBatched);
};

const Cublas* cublas() { return device::library_if_installed<Cublas>(); }

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuda: cuBLAS failed: {}", cublas()->cublasGetStatusString(status));
}

cublasHandle_t handle_of(Libraries& libraries) {
  if (!libraries.blas) {
    const InContext current(libraries.gpu.context());
    libraries.blas_workspace = libraries.gpu.allocate(workspace_bytes);
    cublasHandle_t handle = nullptr;
    check(cublas()->cublasCreate(&handle));
    libraries.blas = owned(libraries.gpu.context(), handle, cublas()->cublasDestroy);
    // Setting the stream resets the workspace, so it comes first.
    check(cublas()->cublasSetStream(handle, libraries.stream));
    check(cublas()->cublasSetWorkspace(handle, libraries.blas_workspace.get(), workspace_bytes));
    check(cublas()->cublasSetMathMode(handle, libraries.allow_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH));
  }
  return static_cast<cublasHandle_t>(libraries.blas.get());
}

cublasOperation_t transposition(const device::ProductShape::Operand& operand) {
  return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/// cuBLAS is column-major, and so reads each matrix as its transpose: it is asked for z' = y' x'.
template <class T, class Gemm>
device::Stream::Routine routine(Libraries& libraries, const device::ProductShape& shape, Gemm gemm) {
  return [&libraries, handle = handle_of(libraries), s = shape, gemm](const std::byte* x, const std::byte* y,
                                                                      std::byte* z) {
    const InContext current(libraries.gpu.context());
    ++libraries.launches;
    const T alpha = 1, beta = s.accumulates ? 1 : 0;
    check(gemm(handle, transposition(s.y), transposition(s.x), s.columns, s.rows, s.depth, &alpha,
               reinterpret_cast<const T*>(y), s.y.leading_stride, s.y.batch_stride, reinterpret_cast<const T*>(x),
               s.x.leading_stride, s.x.batch_stride, &beta, reinterpret_cast<T*>(z), s.columns, s.rows * s.columns,
               s.batch));
  };
}

}  // namespace

device::Stream::Routine cublas_product(Libraries& libraries, const device::ProductShape& shape) {
  if (cublas() == nullptr) return {};
  return shape.dtype == f32 ? routine<float>(libraries, shape, cublas()->cublasSgemmStridedBatched)
                            : routine<double>(libraries, shape, cublas()->cublasDgemmStridedBatched);
}

}  // namespace weft::detail::cuda
