// A device that only compiles, to check the generated CUDA where there is no GPU.

#include <algorithm>
#include <set>

#include "weft/backends/cuda/cuda.h"
#include "weft/backends/cuda/nvrtc.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::cuda {
namespace {

using Planned = std::function<void(int64_t)>;

/// Planning folds constants on the device. That work is dropped, and its results read as zeros.
class CompileOnlyStream final : public device::Stream {
 public:
  CompileOnlyStream(device::Driver& driver, Planned planned) : Stream(driver), planned_(std::move(planned)) {}

  void flush() override {}
  Transfer uploader(int64_t /*bytes*/) override {
    return [](std::byte* /*to*/, const std::byte* /*from*/) {};
  }
  Transfer downloader(int64_t bytes) override {
    return [bytes](std::byte* to, const std::byte* /*from*/) { std::fill_n(to, bytes, std::byte{}); };
  }

 private:
  Function function(const device::BuiltKernel& kernel, const Launching& /*launching*/) override {
    cubins_.insert(kernel.module);
    planned_(std::ssize(cubins_));
    return [](std::span<const std::byte* const> /*buffers*/) {};
  }
  void finish() override {}

  Planned planned_;
  std::set<device::Module> cubins_;
};

class CompileOnlyDriver final : public NvrtcDriver {
 public:
  CompileOnlyDriver(int architecture, Planned planned) : NvrtcDriver(architecture), planned_(std::move(planned)) {}

  std::shared_ptr<std::byte> allocate(int64_t bytes) override { return allocate_host(bytes); }
  void write(std::byte* device, const std::byte* host, int64_t bytes) override { std::copy_n(host, bytes, device); }
  void read(std::byte* host, const std::byte* device, int64_t bytes) override { std::copy_n(device, bytes, host); }
  std::unique_ptr<Queue> new_queue(const PlanOptions& /*options*/) override {
    return std::make_unique<CompileOnlyStream>(*this, planned_);
  }
  device::Module load(const std::string& binary) override { return std::make_shared<std::string>(binary); }

 private:
  Planned planned_;
};

}  // namespace

void register_compile_only_backend(KernelTable& kernels, int architecture, std::function<void(int64_t)> planned) {
  const auto driver = std::make_shared<CompileOnlyDriver>(architecture, std::move(planned));
  device::register_backend(kernels, name, [driver]() -> device::Driver& { return *driver; });
}

}  // namespace weft::detail::cuda
