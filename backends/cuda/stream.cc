// A plan's stream.

#include <algorithm>
#include <map>

#include "weft/backends/cuda/gpu.h"
#include "weft/core/log.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::cuda {
namespace {

constexpr int64_t block_size = 256;
// A graph takes kilobytes for each launch, and a long loop would have millions.
constexpr int64_t max_recorded_launches = 10'000;

class GpuStream final : public device::Stream {
 public:
  GpuStream(Gpu& gpu, bool allow_tf32)
      : Stream(gpu), context_(gpu.context()), stream_(gpu.new_stream()), libraries_{gpu, stream_.get(), allow_tf32} {}

  /// The first run launches kernel by kernel, and lets the libraries set themselves up. The second records a graph.
  void replay(int64_t key, const std::function<void()>& launch) override {
    const InContext current(context_);
    Recording& recording = recordings_[key];
    if (++recording.runs == 2 && recording.launches <= max_recorded_launches) recording.graph = record(launch);
    if (recording.graph) return check(api().cuGraphLaunch(recording.graph.get(), stream_.get()), "launch a graph");
    const int64_t before = libraries_.launches;
    launch();
    recording.launches = libraries_.launches - before;
  }

  void flush() override {}  // CUDA starts on work as it comes.

  Transfer uploader(int64_t bytes) override {
    return [this, bytes](std::byte* to, const std::byte* from) {
      const InContext current(context_);
      check(api().cuMemcpyHtoDAsync(pointer_of(to), from, bytes, stream_.get()), "upload");
    };
  }

  /// A download into ordinary memory would block the host, so it lands in pinned memory first.
  Transfer downloader(int64_t bytes) override {
    const InContext allocating(context_);
    void* memory = nullptr;
    check(api().cuMemAllocHost(&memory, bytes), message("pin {} bytes", bytes));
    const auto pinned = owned(context_, static_cast<std::byte*>(memory), api().cuMemFreeHost);
    return [this, bytes, pinned](std::byte* to, const std::byte* from) {
      const InContext current(context_);
      check(api().cuMemcpyDtoHAsync(pinned.get(), pointer_of(from), bytes, stream_.get()), "download");
      arrivals_.push_back({to, pinned.get(), bytes});
    };
  }

#ifdef WEFT_CUBLAS
  Routine product(const device::ProductShape& shape) override { return cublas_product(libraries_, shape); }
#endif
#ifdef WEFT_CUDNN
  Routine convolution(const device::ConvolutionShape& shape) override { return cudnn_convolution(libraries_, shape); }
#endif

 private:
  struct Recording {
    int64_t runs = 0, launches = 0;
    std::shared_ptr<CUgraphExec_st> graph;
  };

  struct Arrival {
    std::byte* to;
    const std::byte* pinned;
    int64_t bytes;
  };

  /// Null if the work cannot be recorded. Nothing has run either way.
  std::shared_ptr<CUgraphExec_st> record(const std::function<void()>& launch) {
    try {
      const std::shared_ptr<CUgraph_st> graph = capture(launch);
      CUgraphExec executable = nullptr;
      check(api().cuGraphInstantiateWithFlags(&executable, graph.get(), 0), "prepare a graph");
      log(LogLevel::debug, "cuda recorded a graph");
      return owned(context_, executable, api().cuGraphExecDestroy);
    } catch (const Error& error) {
      log(LogLevel::info, message("cuda launches kernel by kernel: {}", error.what()));
      return nullptr;
    }
  }

  std::shared_ptr<CUgraph_st> capture(const std::function<void()>& launch) {
    check(api().cuStreamBeginCapture(stream_.get(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "record a graph");
    CUgraph graph = nullptr;
    try {
      launch();
    } catch (...) {
      // The stream runs nothing until its capture has ended.
      if (api().cuStreamEndCapture(stream_.get(), &graph) == CUDA_SUCCESS) api().cuGraphDestroy(graph);
      throw;
    }
    check(api().cuStreamEndCapture(stream_.get(), &graph), "record a graph");
    return owned(context_, graph, api().cuGraphDestroy);
  }

  Function function(const device::BuiltKernel& kernel, const Launching& launching) override {
    const InContext loading(context_);
    CUfunction entry = nullptr;
    check(api().cuModuleGetFunction(&entry, static_cast<CUmodule>(kernel.module.get()), kernel.name.c_str()),
          "find a kernel");
    // Every argument has 64 bits. A buffer's offset is part of its address, so the word after it stays 0.
    std::vector<int64_t> words(2 * launching.buffers);
    words.insert(words.end(), launching.numbers.begin(), launching.numbers.end());
    const auto blocks = static_cast<unsigned>(ceil_div(launching.items, block_size));
    return [this, entry, blocks, words,
            arguments = std::vector<void*>(words.size())](std::span<const std::byte* const> buffers) mutable {
      for (size_t k = 0; k < buffers.size(); ++k) words[2 * k] = static_cast<int64_t>(pointer_of(buffers[k]));
      for (size_t k = 0; k < words.size(); ++k) arguments[k] = &words[k];
      const InContext current(context_);
      ++libraries_.launches;
      check(api().cuLaunchKernel(entry, blocks, 1, 1, block_size, 1, 1, 0, stream_.get(), arguments.data(), nullptr),
            "launch a kernel");
    };
  }

  void finish() override {
    const InContext current(context_);
    const CUresult result = api().cuStreamSynchronize(stream_.get());
    for (const Arrival& arrival : arrivals_) std::copy_n(arrival.pinned, arrival.bytes, arrival.to);
    arrivals_.clear();
    check(result, "finish the GPU's work");
  }

  CUcontext context_;
  std::shared_ptr<CUstream_st> stream_;
  Libraries libraries_;
  std::map<int64_t, Recording> recordings_;
  std::vector<Arrival> arrivals_;
};

}  // namespace

std::unique_ptr<Queue> Gpu::new_queue(const PlanOptions& options) {
  return std::make_unique<GpuStream>(*this, options.allow_tf32);
}

}  // namespace weft::detail::cuda
