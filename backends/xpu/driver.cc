// The memory and the compiler of an OpenCL device.
#include "weft/backends/xpu/opencl.h"
#include "weft/backends/xpu/xpu.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::xpu {
namespace {

constexpr int64_t address_alignment = 4096;

constexpr const char* dialect = R"(
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef long i64;
typedef ulong u64;
#define KERNEL __kernel void
#define FUNCTION static inline
#define GLOBAL __global
#define ITEM ((i64)get_global_id(0))
#define bits_of as_uint
#define float_of as_float
#define claim(place, number) (atomic_cmpxchg((volatile __global int*)(place), 0, number) == 0)
FUNCTION float widen_f16(ushort bits) { return vload_half(0, (const half*)&bits); }
FUNCTION ushort narrow_f16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}
)";

std::string build_flags(cl_device_id id) {
  const bool can_round =
      (device_info<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return can_round ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt" : "-cl-std=CL1.2 -w";
}

std::string compiler_of(const FoundDevice& device) {
  return join({device.name, text_info(clGetDeviceInfo, device.id, CL_DEVICE_VERSION),
               text_info(clGetDeviceInfo, device.id, CL_DRIVER_VERSION), build_flags(device.id)});
}

std::string binary_of(cl_program program) {
  size_t size = 0;
  check(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr), "read a compiled program");
  std::string binary(size, '\0');
  char* target = binary.data();
  check(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(target), static_cast<void*>(&target), nullptr),
        "read a compiled program");
  return binary;
}

}  // namespace

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  const bool lacks_memory =
      status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE;
  fail("xpu: {}cannot {} (OpenCL error {})", lacks_memory ? "out of memory: " : "", action, status);
}

OpenClDriver::OpenClDriver(const FoundDevice& device)
    : Driver({name, dialect, compiler_of(device), device.has_float64}),
      id_(device.id),
      context_(make<clCreateContext, clReleaseContext>("open the device", nullptr, 1, &id_, nullptr, nullptr)),
      copies_(new_command_queue()),
      next_address_(address_alignment) {}

Handle<cl_command_queue> OpenClDriver::new_command_queue() const {
  return make<clCreateCommandQueue, clReleaseCommandQueue>("make a queue", context_.get(), id_, 0);
}

OpenClDriver::Place OpenClDriver::locate(const std::byte* address) const {
  const std::lock_guard lock(mutex_);
  const auto number = reinterpret_cast<uintptr_t>(address);
  const auto& [first, buffer] = *std::prev(buffers_.upper_bound(number));
  return {buffer.get(), static_cast<int64_t>(number - first)};
}

std::shared_ptr<std::byte> OpenClDriver::allocate(int64_t bytes) {
  bytes = std::max<int64_t>(bytes, 1);
  const std::string action = message("allocate {} bytes", bytes);
  const auto buffer =
      make<clCreateBuffer, clReleaseMemObject>(action, context_.get(), CL_MEM_READ_WRITE, bytes, nullptr);
  // Drivers allocate at first use, and a run must not find out halfway that there is no room.
  const std::byte zero{};
  check(clEnqueueWriteBuffer(copies_.get(), buffer.get(), CL_TRUE, 0, 1, &zero, 0, nullptr, nullptr), action);
  check(clFinish(copies_.get()), action);

  std::unique_lock lock(mutex_);
  const uintptr_t first = std::exchange(next_address_, next_address_ + round_up(bytes + 1, address_alignment));
  buffers_.emplace(first, buffer);
  lock.unlock();
  const auto release = [this, first](std::byte* /*address*/) {
    const std::lock_guard releasing(mutex_);
    buffers_.erase(first);
  };
  return {reinterpret_cast<std::byte*>(first), release};  // NOLINT(performance-no-int-to-ptr): it is never followed.
}

void OpenClDriver::write(std::byte* device, const std::byte* host, int64_t bytes) {
  const Place to = locate(device);
  check(clEnqueueWriteBuffer(copies_.get(), to.buffer, CL_TRUE, to.offset, bytes, host, 0, nullptr, nullptr), "upload");
  // A blocking write frees the host's memory, but need not have reached the device.
  check(clFinish(copies_.get()), "upload");
}

void OpenClDriver::read(std::byte* host, const std::byte* device, int64_t bytes) {
  const Place from = locate(device);
  check(clEnqueueReadBuffer(copies_.get(), from.buffer, CL_TRUE, from.offset, bytes, host, 0, nullptr, nullptr),
        "download");
}

void OpenClDriver::build(cl_program program) const {
  const cl_int status = clBuildProgram(program, 1, &id_, build_flags(id_).c_str(), nullptr, nullptr);
  if (status == CL_SUCCESS) return;
  fail("xpu: cannot build kernels (OpenCL error {}):\n{}", status,
       text_info(clGetProgramBuildInfo, program, id_, CL_PROGRAM_BUILD_LOG));
}

device::Module OpenClDriver::compile(const std::string& source, std::string* binary) {
  const char* text = source.c_str();
  const auto program =
      make<clCreateProgramWithSource, clReleaseProgram>("build kernels", context_.get(), 1, &text, nullptr);
  build(program.get());
  if (binary != nullptr) *binary = binary_of(program.get());
  return program;
}

device::Module OpenClDriver::load(const std::string& binary) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  const auto program = make<clCreateProgramWithBinary, clReleaseProgram>("load kernels", context_.get(), 1, &id_, &size,
                                                                         &bytes, nullptr);
  build(program.get());
  return program;
}

}  // namespace weft::detail::xpu
