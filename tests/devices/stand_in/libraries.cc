// The products of cuBLAS and the convolutions of cuDNN, as plain loops that follow NVIDIA's definitions.
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include <cublas_v2.h>
#include <cudnn.h>

#include "stand_in.h"

struct cublasContext {
  CUstream stream = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
};
struct cudnnContext {
  CUstream stream = nullptr;
};
struct cudnnTensorStruct {
  cudnnDataType_t type;
  int n, c, h, w;

  int64_t count() const { return int64_t{n} * c * h * w; }
  int64_t at(int64_t i, int j, int k, int l) const { return ((i * c + j) * h + k) * w + l; }
};
struct cudnnFilterStruct : cudnnTensorStruct {};
struct cudnnConvolutionStruct {
  std::array<int, 2> pad, stride, dilation;
  cudnnConvolutionMode_t mode;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace {

constexpr size_t workspace_bytes = 1000;

float operand(float x, bool tf32) { return tf32 ? std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~0x1FFFU) : x; }
double operand(double x, bool /*tf32*/) { return x; }

/// Both libraries leave the result unread if beta is 0.
template <class T>
void blend(T& result, T alpha, double value, T beta) {
  result = alpha * value + (beta != 0 ? beta * result : 0);
}

/// A batch of column-major matrices.
template <class T>
struct Matrices {
  T* data;
  int leading;
  long long stride;
  cublasOperation_t operation = CUBLAS_OP_N;

  bool holds(int rows, int columns) const { return leading >= (operation == CUBLAS_OP_N ? rows : columns); }
  T& at(int batch, int64_t i, int64_t j) const {
    return data[batch * stride + (operation == CUBLAS_OP_N ? i + j * leading : j + i * leading)];
  }
};

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m, int n,
                    int k, const T* alpha, const T* a_data, int lda, long long a_stride, const T* b_data, int ldb,
                    long long b_stride, const T* beta, T* c_data, int ldc, long long c_stride, int batches) {
  const Matrices<const T> a{a_data, lda, a_stride, a_operation}, b{b_data, ldb, b_stride, b_operation};
  const Matrices<T> c{c_data, ldc, c_stride};
  if (!stand_in::in_context() || !a.holds(m, k) || !b.holds(k, n) || !c.holds(m, n)) return CUBLAS_STATUS_INVALID_VALUE;
  const bool tf32 = handle->math == CUBLAS_TF32_TENSOR_OP_MATH;
  stand_in::enqueue(handle->stream, [=, alpha = *alpha, beta = *beta] {
    for (int64_t item = 0; item < int64_t{batches} * m * n; ++item) {
      const int i = item % m, j = item / m % n, batch = item / m / n;
      double total = 0;
      for (int l = 0; l < k; ++l) total += operand(a.at(batch, i, l), tf32) * operand(b.at(batch, l, j), tf32);
      blend(c.at(batch, i, j), alpha, total, beta);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

/// Of x, the filter and y, the one at `unknown` is computed from the other two.
struct Convolving {
  cudnnConvolutionStruct windows;
  std::array<cudnnTensorStruct, 3> shapes;
  std::array<const void*, 3> data;
  int unknown;

  int grid(int axis, int size, int taps) const {
    return 1 + (size + 2 * windows.pad[axis] - ((taps - 1) * windows.dilation[axis] + 1)) / windows.stride[axis];
  }

  bool is_consistent() const {
    const auto& [x, f, y] = shapes;
    for (const void* array : data) {
      if (reinterpret_cast<uintptr_t>(array) % 16 != 0) return false;
    }
    return x.n == y.n && x.c == f.c * windows.groups && y.c == f.n && y.h == grid(0, x.h, f.h) &&
           y.w == grid(1, x.w, f.w);
  }

  template <class T>
  void run(T alpha, T beta) const {
    const auto& [x, f, y] = shapes;
    const bool tf32 = windows.math != CUDNN_FMA_MATH, flips = windows.mode == CUDNN_CONVOLUTION;
    std::vector<double> totals(shapes[unknown].count());
    for (int64_t item = 0; item < y.count(); ++item) {
      const int q = item % y.w, p = item / y.w % y.h, out = item / y.w / y.h % y.c, image = item / y.w / y.h / y.c;
      for (int tap = 0; tap < f.c * f.h * f.w; ++tap) {
        const int j = tap % f.w, i = tap / f.w % f.h, c = tap / f.w / f.h;
        const int row = p * windows.stride[0] - windows.pad[0] + (flips ? f.h - 1 - i : i) * windows.dilation[0];
        const int column = q * windows.stride[1] - windows.pad[1] + (flips ? f.w - 1 - j : j) * windows.dilation[1];
        if (row < 0 || row >= x.h || column < 0 || column >= x.w) continue;
        const int in = out / (y.c / windows.groups) * f.c + c;
        const std::array at{x.at(image, in, row, column), f.at(out, c, i, j), item};
        const auto known = [&](int k) { return operand(static_cast<const T*>(data[k])[at[k]], tf32); };
        totals[at[unknown]] += known((unknown + 1) % 3) * known((unknown + 2) % 3);
      }
    }
    T* result = static_cast<T*>(const_cast<void*>(data[unknown]));
    for (size_t k = 0; k < totals.size(); ++k) blend(result[k], alpha, totals[k], beta);
  }

  template <class T>
  void enqueue(CUstream stream, const void* alpha, const void* beta) const {
    stand_in::enqueue(stream,
                      [*this, a = *static_cast<const T*>(alpha), b = *static_cast<const T*>(beta)] { run(a, b); });
  }

  cudnnStatus_t submit(cudnnHandle_t handle, const void* alpha, const void* beta, void* workspace, size_t bytes) const {
    if (!stand_in::in_context() || !is_consistent() || workspace == nullptr || bytes < workspace_bytes) {
      return CUDNN_STATUS_BAD_PARAM;
    }
    shapes[0].type == CUDNN_DATA_FLOAT ? enqueue<float>(handle->stream, alpha, beta)
                                       : enqueue<double>(handle->stream, alpha, beta);
    return CUDNN_STATUS_SUCCESS;
  }
};

/// Converts to either library's status of success.
struct Success {
  operator cublasStatus_t() const { return CUBLAS_STATUS_SUCCESS; }
  operator cudnnStatus_t() const { return CUDNN_STATUS_SUCCESS; }
};

template <class T, class Value>
Success set(T& target, const Value& value) {
  target = value;
  return {};
}

template <class T>
Success destroy(T* object) {
  delete object;
  return {};
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "an error of the stand-in"; }
// As the real one does, it crashes if a handle is destroyed after its exit handler has run.
static bool cublas_has_exited = false;

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  [[maybe_unused]] static const int once = std::atexit([] { cublas_has_exited = true; });
  return set(*handle, new cublasContext);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (cublas_has_exited) std::abort();
  return destroy(handle);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) { return set(handle->stream, stream); }
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) { return set(handle->math, math); }

cublasStatus_t cublasSetWorkspace(cublasHandle_t /*handle*/, void* workspace, size_t /*bytes*/) {
  return reinterpret_cast<uintptr_t>(workspace) % 256 == 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t ta, cublasOperation_t tb, int m,
                                         int n, int k, const float* alpha, const float* a, int lda, long long sa,
                                         const float* b, int ldb, long long sb, const float* beta, float* c, int ldc,
                                         long long sc, int batches) {
  return gemm(handle, ta, tb, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batches);
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t ta, cublasOperation_t tb, int m,
                                         int n, int k, const double* alpha, const double* a, int lda, long long sa,
                                         const double* b, int ldb, long long sb, const double* beta, double* c, int ldc,
                                         long long sc, int batches) {
  return gemm(handle, ta, tb, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batches);
}

using Images = cudnnTensorDescriptor_t;
using Filter = cudnnFilterDescriptor_t;
using Windows = cudnnConvolutionDescriptor_t;

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "an error of the stand-in"; }
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return set(*handle, new cudnnContext); }
cudnnStatus_t cudnnCreateTensorDescriptor(Images* images) { return set(*images, new cudnnTensorStruct{}); }
cudnnStatus_t cudnnCreateFilterDescriptor(Filter* filter) { return set(*filter, new cudnnFilterStruct{}); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(Windows* windows) { return set(*windows, new cudnnConvolutionStruct{}); }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return destroy(handle); }
cudnnStatus_t cudnnDestroyTensorDescriptor(Images images) { return destroy(images); }
cudnnStatus_t cudnnDestroyFilterDescriptor(Filter filter) { return destroy(filter); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(Windows windows) { return destroy(windows); }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) { return set(handle->stream, stream); }
cudnnStatus_t cudnnSetConvolutionGroupCount(Windows windows, int groups) { return set(windows->groups, groups); }
cudnnStatus_t cudnnSetConvolutionMathType(Windows windows, cudnnMathType_t math) { return set(windows->math, math); }

cudnnStatus_t cudnnSetTensor4dDescriptor(Images images, cudnnTensorFormat_t format, cudnnDataType_t type, int n, int c,
                                         int h, int w) {
  if (format != CUDNN_TENSOR_NCHW) return CUDNN_STATUS_NOT_SUPPORTED;
  return set(*images, cudnnTensorStruct{type, n, c, h, w});
}

cudnnStatus_t cudnnSetFilter4dDescriptor(Filter filter, cudnnDataType_t type, cudnnTensorFormat_t format, int k, int c,
                                         int h, int w) {
  return cudnnSetTensor4dDescriptor(filter, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(Windows windows, int pad_h, int pad_w, int stride_h, int stride_w,
                                              int dilation_h, int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t /*type*/) {
  return set(*windows, cudnnConvolutionStruct{{pad_h, pad_w}, {stride_h, stride_w}, {dilation_h, dilation_w}, mode});
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, Images, Filter, Windows, Images,
                                                      cudnnConvolutionFwdAlgo_t, size_t* bytes) {
  return set(*bytes, workspace_bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t, Filter, Images, Windows, Images,
                                                           cudnnConvolutionBwdDataAlgo_t, size_t* bytes) {
  return set(*bytes, workspace_bytes);
}

// It turns some convolutions down, as cuDNN may.
cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t, Images, Images, Windows windows, Filter,
                                                             cudnnConvolutionBwdFilterAlgo_t, size_t* bytes) {
  if (windows->dilation != std::array{1, 1}) return CUDNN_STATUS_NOT_SUPPORTED;
  return set(*bytes, workspace_bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, Images x_shape, const void* x,
                                      Filter f_shape, const void* f, Windows windows, cudnnConvolutionFwdAlgo_t,
                                      void* workspace, size_t bytes, const void* beta, Images y_shape, void* y) {
  return Convolving{*windows, {*x_shape, *f_shape, *y_shape}, {x, f, y}, 2}.submit(handle, alpha, beta, workspace,
                                                                                   bytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, Filter f_shape, const void* f,
                                           Images y_shape, const void* y, Windows windows,
                                           cudnnConvolutionBwdDataAlgo_t, void* workspace, size_t bytes,
                                           const void* beta, Images x_shape, void* x) {
  return Convolving{*windows, {*x_shape, *f_shape, *y_shape}, {x, f, y}, 0}.submit(handle, alpha, beta, workspace,
                                                                                   bytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, Images x_shape, const void* x,
                                             Images y_shape, const void* y, Windows windows,
                                             cudnnConvolutionBwdFilterAlgo_t, void* workspace, size_t bytes,
                                             const void* beta, Filter f_shape, void* f) {
  return Convolving{*windows, {*x_shape, *f_shape, *y_shape}, {x, f, y}, 1}.submit(handle, alpha, beta, workspace,
                                                                                   bytes);
}
