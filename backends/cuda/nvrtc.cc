#include "weft/backends/cuda/nvrtc.h"

#include <cmath>

#include <nvrtc.h>

#include "weft/backends/cuda/cuda.h"
#include "weft/backends/device/shared_library.h"

namespace weft::detail::cuda {
namespace {

// The float16 conversions are PTX, because cuda_fp16.h need not be there at run time.
constexpr const char* dialect = R"ptx(
typedef long long i64;
typedef unsigned long long u64;
#define KERNEL extern "C" __global__ void
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define ITEM ((i64)blockIdx.x * blockDim.x + threadIdx.x)
#define INFINITY __uint_as_float(0x7F800000)
#define bits_of __float_as_uint
#define float_of __uint_as_float
#define claim(place, number) (atomicCAS((int*)(place), 0, number) == 0)
FUNCTION float widen_f16(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
FUNCTION unsigned short narrow_f16(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
)ptx";

struct Nvrtc : device::SharedLibrary {
  Nvrtc() : SharedLibrary(WEFT_NVRTC) {
    nvrtcVersion(&major, &minor);
    // NVRTC opens this by its name alone, which finds it only on the loader's path or among what is loaded.
    load_beside("nvrtcVersion", message("libnvrtc-builtins.so.{}.{}", major, minor));
  }

  int major = 0, minor = 0;

  WEFT_IMPORT(nvrtcCompileProgram);
  WEFT_IMPORT(nvrtcCreateProgram);
  WEFT_IMPORT(nvrtcDestroyProgram);
  WEFT_IMPORT(nvrtcGetCUBIN);
  WEFT_IMPORT(nvrtcGetCUBINSize);
  WEFT_IMPORT(nvrtcGetErrorString);
  WEFT_IMPORT(nvrtcGetProgramLog);
  WEFT_IMPORT(nvrtcGetProgramLogSize);
  WEFT_IMPORT(nvrtcVersion);
};

const Nvrtc& nvrtc() {
  static const Nvrtc library;
  return library;
}

void check(nvrtcResult result) {
  require(result == NVRTC_SUCCESS, "cuda: cannot build kernels ({})", nvrtc().nvrtcGetErrorString(result));
}

/// Contraction would make a fused chain round otherwise than its ops do alone.
std::vector<std::string> flags_for(int architecture) {
  return {message("--gpu-architecture=sm_{}", architecture), "--std=c++17", "--fmad=false", "-w"};
}

template <class GetSize, class Get>
std::string bytes_of(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get(program, bytes.data()));
  return bytes;
}

}  // namespace

NvrtcDriver::NvrtcDriver(int architecture)
    : Driver({name, dialect, message("NVRTC {}.{} {}", nvrtc().major, nvrtc().minor, flags_for(architecture))}),
      architecture_(architecture) {}

int compiler_major_version() { return nvrtc().major; }

device::Module NvrtcDriver::compile(const std::string& source, std::string* binary) {
  const Nvrtc& api = nvrtc();
  nvrtcProgram program = nullptr;
  check(api.nvrtcCreateProgram(&program, source.c_str(), "weft.cu", 0, nullptr, nullptr));
  const std::shared_ptr<nvrtcProgram> owner(&program, api.nvrtcDestroyProgram);
  const std::vector<std::string> flags = flags_for(architecture_);
  std::vector<const char*> texts;
  texts.reserve(flags.size());
  for (const std::string& flag : flags) texts.push_back(flag.c_str());
  const nvrtcResult result = api.nvrtcCompileProgram(program, static_cast<int>(texts.size()), texts.data());
  if (result != NVRTC_SUCCESS) {
    fail("cuda: cannot build kernels ({}):\n{}", api.nvrtcGetErrorString(result),
         bytes_of(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str());
  }
  const std::string cubin = bytes_of(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  if (binary != nullptr) *binary = cubin;
  return load(cubin);
}

}  // namespace weft::detail::cuda
