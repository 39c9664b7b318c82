#include "weft/backends/cuda/gpu.h"

#include <algorithm>

#include "weft/backends/cuda/cuda.h"
#include "weft/core/log.h"

namespace weft::detail::cuda {
namespace {

int architecture_of(CUdevice device) {
  int major = 0, minor = 0;
  check(api().cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device), "ask about the GPU");
  check(api().cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device), "ask about the GPU");
  return 10 * major + minor;
}

/// At least one.
std::vector<CUdevice> find_devices() {
  try {
    int count = 0;
    check(api().cuInit(0), "start the driver");
    check(api().cuDeviceGetCount(&count), "count the GPUs");
    require(count > 0, "the driver lists none");
    std::vector<CUdevice> devices(count);
    for (int k = 0; k < count; ++k) check(api().cuDeviceGet(&devices[k], k), "list the GPUs");
    return devices;
  } catch (const Error& error) {
    fail("cuda: there is no GPU: {}", error.what());
  }
}

std::vector<std::string> describe_devices() {
  std::vector<std::string> lines;
  try {
    for (const CUdevice device : find_devices()) {
      std::array<char, 256> text{};
      check(api().cuDeviceGetName(text.data(), text.size() - 1, device), "ask about the GPU");
      lines.push_back(message("{} {}, sm_{}", lines.size(), text.data(), architecture_of(device)));
    }
  } catch (const Error& error) {
    log(LogLevel::info, error.what());
  }
  return lines;
}

device::Driver& driver() {
  // It is never destroyed: parameters may outlive any static object, and the driver may be gone by then.
  static auto* const opened = new Gpu(find_devices()[0]);
  return *opened;
}

}  // namespace

const DriverApi& api() {
  static const auto* const library = new DriverApi;
  return *library;
}

void check(CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  api().cuGetErrorName(result, &text);
  fail("cuda: {}cannot {} ({})", result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory: " : "", action,
       text != nullptr ? text : message("error {}", static_cast<int>(result)));
}

Gpu::Gpu(CUdevice device) : NvrtcDriver(architecture_of(device)) {
  int version = 0;
  check(api().cuDriverGetVersion(&version), "ask about the driver");
  require(version / 1000 >= compiler_major_version(),
          "cuda: the driver serves CUDA {}.{}, but NVRTC is of CUDA {}; update the driver, or build Weft with CUDA {}",
          version / 1000, version % 1000 / 10, compiler_major_version(), version / 1000);
  // cuBLAS, cuDNN and a host program that uses CUDA's runtime all share the primary context.
  check(api().cuDevicePrimaryCtxRetain(&context_, device), "open the GPU");
  copies_ = new_stream();
}

std::shared_ptr<CUstream_st> Gpu::new_stream() const {
  const InContext current(context_);
  CUstream stream = nullptr;
  check(api().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "make a stream");
  return owned(context_, stream, api().cuStreamDestroy);
}

std::shared_ptr<std::byte> Gpu::allocate(int64_t bytes) {
  const InContext current(context_);
  CUdeviceptr pointer = 0;
  check(api().cuMemAlloc(&pointer, std::max<int64_t>(bytes, 1)), message("allocate {} bytes", bytes));
  auto* address = reinterpret_cast<std::byte*>(pointer);  // NOLINT(performance-no-int-to-ptr): the GPU follows it.
  return owned(context_, address, [](std::byte* memory) { api().cuMemFree(pointer_of(memory)); });
}

void Gpu::write(std::byte* device, const std::byte* host, int64_t bytes) {
  const InContext current(context_);
  check(api().cuMemcpyHtoDAsync(pointer_of(device), host, bytes, copies_.get()), "upload");
  check(api().cuStreamSynchronize(copies_.get()), "upload");
}

void Gpu::read(std::byte* host, const std::byte* device, int64_t bytes) {
  const InContext current(context_);
  check(api().cuMemcpyDtoHAsync(host, pointer_of(device), bytes, copies_.get()), "download");
  check(api().cuStreamSynchronize(copies_.get()), "download");
}

device::Module Gpu::load(const std::string& binary) {
  const InContext current(context_);
  CUmodule module = nullptr;
  check(api().cuModuleLoadData(&module, binary.data()), "load kernels");
  return owned(context_, module, api().cuModuleUnload);
}

void register_backend(KernelTable& kernels) { device::register_backend(kernels, name, driver, describe_devices); }

}  // namespace weft::detail::cuda
