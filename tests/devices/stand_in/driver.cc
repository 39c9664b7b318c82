// One GPU: its context, memory, streams and graphs.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <sys/mman.h>

#include "stand_in.h"

using Work = std::vector<std::function<void()>>;

struct CUctx_st {};
struct CUgraph_st {
  Work work;
};
struct CUgraphExec_st {
  Work work;
};
struct CUstream_st {
  Work pending;
  std::optional<Work> captured;
};

namespace {

constexpr size_t max_allocation = size_t{16} << 30;
// A real driver would grow without a word.
constexpr size_t max_graph_nodes = 20'000;

CUctx_st primary_context;
thread_local int context_depth = 0;
thread_local bool capturing = false;

std::mutex mutex;
std::map<void*, size_t> allocations;

void protect_memory(int access) {
  for (const auto& [address, bytes] : allocations) mprotect(address, bytes, access);
}

/// Of a call that needs a context, and that is forbidden while the thread captures a graph.
CUresult blocking_call() {
  if (capturing) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  return stand_in::in_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult submit(CUstream stream, std::function<void()> work) {
  if (!stand_in::in_context()) return CUDA_ERROR_INVALID_CONTEXT;
  stand_in::enqueue(stream, std::move(work));
  return CUDA_SUCCESS;
}

template <class T, class Value>
CUresult answer(T* result, Value value) {
  *result = value;
  return CUDA_SUCCESS;
}

template <class T>
CUresult destroy(T* object) {
  delete object;
  return CUDA_SUCCESS;
}

}  // namespace

bool stand_in::in_context() { return context_depth > 0; }

void stand_in::enqueue(CUstream stream, std::function<void()> work) {
  const std::lock_guard lock(mutex);
  (stream->captured ? *stream->captured : stream->pending).push_back(std::move(work));
}

CUresult cuInit(unsigned flags) { return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
CUresult cuGetErrorName(CUresult /*error*/, const char** name) { return answer(name, "an error of the stand-in"); }
CUresult cuDeviceGetCount(int* count) { return answer(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int number) { return answer(device, number); }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) { return answer(context, &primary_context); }

CUresult cuDriverGetVersion(int* version) {
  return answer(version, std::getenv("WEFT_STAND_IN_IS_OLD") != nullptr ? 12040 : 13000);
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, size, "a stand-in on the CPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  return answer(value, attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0);
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return context == &primary_context ? answer(&context_depth, context_depth + 1) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  --context_depth;
  return answer(context, &primary_context);
}

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
  if (const CUresult result = blocking_call()) return result;
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (bytes > max_allocation) return CUDA_ERROR_OUT_OF_MEMORY;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  std::memset(memory, 0xFF, bytes);
  mprotect(memory, bytes, PROT_NONE);
  const std::lock_guard lock(mutex);
  allocations[memory] = bytes;
  return answer(pointer, reinterpret_cast<CUdeviceptr>(memory));
}

CUresult cuMemFree(CUdeviceptr pointer) {
  const std::lock_guard lock(mutex);
  const auto allocation = allocations.extract(reinterpret_cast<void*>(pointer));
  munmap(allocation.key(), allocation.mapped());
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** memory, size_t bytes) {
  if (const CUresult result = blocking_call()) return result;
  return answer(memory, std::malloc(bytes));
}

CUresult cuMemFreeHost(void* memory) {
  std::free(memory);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return submit(stream, [=] { std::memcpy(reinterpret_cast<void*>(to), from, bytes); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cuMemcpyHtoDAsync(to, reinterpret_cast<const void*>(from), bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return submit(stream, [=] { std::memcpy(to, reinterpret_cast<const void*>(from), bytes); });
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned block_size,
                        unsigned block_y, unsigned block_z, unsigned /*shared_bytes*/, CUstream stream,
                        void** arguments, void** /*extra*/) {
  if (blocks == 0 || block_size > 1024 || grid_y * grid_z * block_y * block_z != 1) return CUDA_ERROR_INVALID_VALUE;
  std::vector<unsigned long long> words(kernel->argument_count);
  for (size_t k = 0; k < words.size(); ++k) std::memcpy(&words[k], arguments[k], sizeof(words[k]));
  return submit(stream, [=] { kernel->run(words.data(), blocks, block_size); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return stand_in::in_context() ? answer(stream, new CUstream_st) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }

CUresult cuStreamSynchronize(CUstream stream) {
  if (const CUresult result = blocking_call()) return result;
  const std::lock_guard lock(mutex);
  protect_memory(PROT_READ | PROT_WRITE);
  for (const auto& work : std::exchange(stream->pending, {})) work();
  protect_memory(PROT_NONE);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  if (stream->captured) return CUDA_ERROR_ILLEGAL_STATE;
  stream->captured.emplace();
  return answer(&capturing, true);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  if (!stream->captured) return CUDA_ERROR_ILLEGAL_STATE;
  capturing = false;
  return answer(graph, new CUgraph_st{*std::exchange(stream->captured, std::nullopt)});
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  if (graph->work.size() > max_graph_nodes) std::abort();
  return answer(executable, new CUgraphExec_st{graph->work});
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return submit(stream, [executable] {
    for (const auto& work : executable->work) work();
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(executable); }
