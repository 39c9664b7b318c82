// The host's C++ compiler builds the kernels. A "cubin" names the shared library that it made, and loads only once.
#include <cstdio>
#include <filesystem>
#include <string>

#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include "stand_in.h"

struct _nvrtcProgram {
  std::string source, library = std::filesystem::temp_directory_path() / "weft-stand-in-XXXXXX";
};

namespace {

constexpr const char* cuda_in_cpp = R"(
#include <math.h>
#define __global__
#define __device__
#define __forceinline__ inline
static struct { unsigned x; } blockIdx, blockDim, threadIdx;
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, x)
static int atomicCAS(int* place, int expected, int value) { return __sync_val_compare_and_swap(place, expected, value); }

// The only PTX is that which converts between `x` and the `bits` of a float16. Its text tells which way.
#define asm(...) convert_half(#__VA_ARGS__, x, bits)
static void convert_half(const char* ptx, float& x, unsigned short& bits) {
  if (__builtin_strstr(ptx, "cvt.f32.f16")) x = __builtin_bit_cast(_Float16, bits);
  if (__builtin_strstr(ptx, "cvt.rn.f16.f32")) bits = __builtin_bit_cast(unsigned short, (_Float16)x);
}

template <unsigned long... positions, class... Arguments>
void run(void (*kernel)(Arguments...), const unsigned long long* words, unsigned blocks, unsigned block_size) {
  for (blockDim.x = block_size, blockIdx.x = blocks; blockIdx.x-- > 0;)
    for (threadIdx.x = block_size; threadIdx.x-- > 0;) kernel((Arguments)words[positions]...);
}
template <class Kernel, Kernel* kernel> struct Entry;
template <class... Arguments, void (*kernel)(Arguments...)>
struct Entry<void(Arguments...), kernel> {
  unsigned long count = sizeof...(Arguments);
  void (*launch)(const unsigned long long*, unsigned, unsigned) = [](auto... rest) {
    run<__integer_pack(sizeof...(Arguments))...>(kernel, rest...);
  };
};
)";

/// The source, with a CUfunc_st named "entry_..." for each kernel.
std::string translated(const std::string& source) {
  const std::string marker = "\nKERNEL ";
  std::string text = cuda_in_cpp + source;
  for (size_t at = source.find(marker); at != std::string::npos; at = source.find(marker, at)) {
    at += marker.size();
    const std::string name = source.substr(at, source.find('(', at) - at);
    text.append("Entry<decltype(").append(name).append("), ").append(name).append("> entry_").append(name) += ";\n";
  }
  return text;
}

template <class T>
nvrtcResult answer(T* result, T value) {
  *result = value;
  return NVRTC_SUCCESS;
}

}  // namespace

// No real NVRTC has this version, so their kept kernels never meet.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *minor = 99;
  return answer(major, 13);
}

const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "an error of the stand-in"; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/, int /*header_count*/,
                               const char* const* /*headers*/, const char* const* /*header_names*/) {
  return answer(program, new _nvrtcProgram{source});
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return answer<nvrtcProgram>(program, nullptr);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int /*count*/, const char* const* /*options*/) {
  close(mkstemp(program->library.data()));
  const std::string command = "'" CXX "' -x c++ -std=gnu++14 -w -shared -fPIC - -o '" + program->library + "'";
  // NOLINTNEXTLINE(bugprone-command-processor)
  FILE* compiler = popen(command.c_str(), "w");
  if (compiler == nullptr) return NVRTC_ERROR_INTERNAL_ERROR;
  std::fputs(translated(program->source).c_str(), compiler);
  if (pclose(compiler) == 0) return NVRTC_SUCCESS;
  unlink(program->library.c_str());
  return NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram /*program*/, size_t* size) { return answer<size_t>(size, 1); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram /*program*/, char* log) { return answer(log, '\0'); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) { return answer(size, program->library.size() + 1); }

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  return answer(cubin + program->library.copy(cubin, std::string::npos), '\0');
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (!stand_in::in_context()) return CUDA_ERROR_INVALID_CONTEXT;
  const auto* library = static_cast<const char*>(image);
  *module = static_cast<CUmodule>(dlopen(library, RTLD_NOW));
  unlink(library);
  return *module != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleUnload(CUmodule module) { return dlclose(module) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = static_cast<CUfunction>(dlsym(module, (std::string("entry_") + name).c_str()));
  return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
