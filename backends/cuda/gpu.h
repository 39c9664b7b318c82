// What only a GPU can run: CUDA's driver, cuBLAS and cuDNN.
#pragma once

#include <atomic>
#include <cstdlib>

#include <cuda.h>

#include "weft/backends/cuda/nvrtc.h"
#include "weft/backends/device/shared_library.h"

namespace weft::detail::cuda {

struct DriverApi : device::SharedLibrary {
  DriverApi() : SharedLibrary("libcuda.so.1") {}

  WEFT_IMPORT(cuCtxPopCurrent);
  WEFT_IMPORT(cuCtxPushCurrent);
  WEFT_IMPORT(cuDeviceGet);
  WEFT_IMPORT(cuDeviceGetAttribute);
  WEFT_IMPORT(cuDeviceGetCount);
  WEFT_IMPORT(cuDeviceGetName);
  WEFT_IMPORT(cuDevicePrimaryCtxRetain);
  WEFT_IMPORT(cuDriverGetVersion);
  WEFT_IMPORT(cuGetErrorName);
  WEFT_IMPORT(cuGraphDestroy);
  WEFT_IMPORT(cuGraphExecDestroy);
  WEFT_IMPORT(cuGraphInstantiateWithFlags);
  WEFT_IMPORT(cuGraphLaunch);
  WEFT_IMPORT(cuInit);
  WEFT_IMPORT(cuLaunchKernel);
  WEFT_IMPORT(cuMemAlloc);
  WEFT_IMPORT(cuMemAllocHost);
  WEFT_IMPORT(cuMemFree);
  WEFT_IMPORT(cuMemFreeHost);
  WEFT_IMPORT(cuMemcpyDtoDAsync);
  WEFT_IMPORT(cuMemcpyDtoHAsync);
  WEFT_IMPORT(cuMemcpyHtoDAsync);
  WEFT_IMPORT(cuModuleGetFunction);
  WEFT_IMPORT(cuModuleLoadData);
  WEFT_IMPORT(cuModuleUnload);
  WEFT_IMPORT(cuStreamBeginCapture);
  WEFT_IMPORT(cuStreamCreate);
  WEFT_IMPORT(cuStreamDestroy);
  WEFT_IMPORT(cuStreamEndCapture);
  WEFT_IMPORT(cuStreamSynchronize);
};

/// Throws if no driver is installed.
const DriverApi& api();

/// Throws unless `result` is success. `action` completes "cannot ...".
void check(CUresult result, std::string_view action);

inline CUdeviceptr pointer_of(const std::byte* address) { return reinterpret_cast<CUdeviceptr>(address); }

/// While it lives, the thread's calls go to this context. The host program's own is then current again.
class InContext {
 public:
  explicit InContext(CUcontext context) : entered_(api().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    CUcontext left = nullptr;
    if (entered_) api().cuCtxPopCurrent(&left);
  }

 private:
  bool entered_;  // If not, the call that follows fails and says why.
};

/// Owns a handle, and destroys it in its context. One that a global holds is left to the system: its library has
/// cleaned up by then, and would crash.
template <class Object, class Destroy>
std::shared_ptr<Object> owned(CUcontext context, Object* handle, Destroy destroy) {
  static std::atomic<bool> is_exiting = false;
  // Exit handlers run last to first, so this one runs before those of the library that has just made a handle.
  [[maybe_unused]] static const int once = std::atexit([] { is_exiting = true; });
  return {handle, [context, destroy](Object* object) {
            if (is_exiting) return;
            const InContext current(context);
            destroy(object);
          }};
}

class Gpu final : public NvrtcDriver {
 public:
  explicit Gpu(CUdevice device);

  CUcontext context() const { return context_; }
  std::shared_ptr<CUstream_st> new_stream() const;

  std::shared_ptr<std::byte> allocate(int64_t bytes) override;
  void write(std::byte* device, const std::byte* host, int64_t bytes) override;
  void read(std::byte* host, const std::byte* device, int64_t bytes) override;
  std::unique_ptr<Queue> new_queue(const PlanOptions& options) override;
  device::Module load(const std::string& binary) override;

 private:
  CUcontext context_ = nullptr;
  std::shared_ptr<CUstream_st> copies_;
};

/// What cuBLAS and cuDNN keep for one stream. Each makes its part when it is first used.
struct Libraries {
  Gpu& gpu;
  CUstream stream;
  bool allow_tf32;
  std::shared_ptr<std::byte> blas_workspace{}, dnn_workspace{};
  size_t dnn_workspace_bytes = 0;
  std::shared_ptr<void> blas{}, dnn{};
  int64_t launches = 0;  ///< Of their routines and of our kernels, on this stream.
};

/// These two give nothing if the library is not installed, or cannot serve.
device::Stream::Routine cublas_product(Libraries& libraries, const device::ProductShape& shape);
device::Stream::Routine cudnn_convolution(Libraries& libraries, const device::ConvolutionShape& shape);

}  // namespace weft::detail::cuda
