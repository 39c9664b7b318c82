// A stand-in for NVIDIA's driver, NVRTC, cuBLAS and cuDNN, which lets the cuda backend's own code run without a GPU.
// It defines the functions of NVIDIA's headers on the CPU, and is strict where a GPU would only fail now and then:
// work waits until its stream is synchronized, new memory holds NaNs, and the host cannot touch the device's memory.
#pragma once

#include <functional>

#include <cuda.h>

namespace stand_in {

/// Whether this thread has a current context.
bool in_context();

/// Adds work to a stream, or to the graph that the stream is capturing.
void enqueue(CUstream stream, std::function<void()> work);

}  // namespace stand_in

struct CUfunc_st {
  size_t argument_count;
  void (*run)(const unsigned long long* arguments, unsigned blocks, unsigned block_size);
};
