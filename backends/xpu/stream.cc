// A plan's command queue.
#include "weft/backends/xpu/opencl.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::xpu {
namespace {

constexpr size_t preferred_group_size = 256;

template <class T>
void set_argument(cl_kernel kernel, size_t position, const T& value) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle.
  check(clSetKernelArg(kernel, position, sizeof(T), static_cast<const void*>(&value)), "pass an argument to a kernel");
}

class OpenClStream final : public device::Stream {
 public:
  explicit OpenClStream(OpenClDriver& driver) : Stream(driver), driver_(driver), queue_(driver.new_command_queue()) {}

  void flush() override { check(clFlush(queue_.get()), "start the device"); }

  Transfer uploader(int64_t bytes) override {
    return [this, bytes](std::byte* to, const std::byte* from) {
      const auto [buffer, offset] = driver_.locate(to);
      check(clEnqueueWriteBuffer(queue_.get(), buffer, CL_FALSE, offset, bytes, from, 0, nullptr, nullptr), "upload");
    };
  }

  Transfer downloader(int64_t bytes) override {
    return [this, bytes](std::byte* to, const std::byte* from) {
      const auto [buffer, offset] = driver_.locate(from);
      check(clEnqueueReadBuffer(queue_.get(), buffer, CL_FALSE, offset, bytes, to, 0, nullptr, nullptr), "download");
    };
  }

  Routine product(const device::ProductShape& shape) override { return clblast_product(driver_, queue_.get(), shape); }

 private:
  /// Each use of a kernel has an object of its own, which keeps its arguments from run to run.
  Function function(const device::BuiltKernel& built, const Launching& launching) override {
    const auto kernel = make<clCreateKernel, clReleaseKernel>(
        "find a kernel", static_cast<cl_program>(built.module.get()), built.name.c_str());
    for (size_t k = 0; k < launching.numbers.size(); ++k) {
      set_argument(kernel.get(), 2 * launching.buffers + k, launching.numbers[k]);
    }
    size_t limit = 0;
    check(
        clGetKernelWorkGroupInfo(kernel.get(), driver_.id(), CL_KERNEL_WORK_GROUP_SIZE, sizeof(limit), &limit, nullptr),
        "ask about a kernel");
    const size_t group = std::min(preferred_group_size, limit), items = round_up(launching.items, group);
    return [this, kernel, group, items, bound = std::vector<const std::byte*>(launching.buffers)](
               std::span<const std::byte* const> buffers) mutable {
      for (size_t k = 0; k < buffers.size(); ++k) {
        if (buffers[k] == bound[k]) continue;
        const auto [buffer, offset] = driver_.locate(buffers[k]);
        set_argument(kernel.get(), 2 * k, buffer);
        set_argument(kernel.get(), 2 * k + 1, offset);
        bound[k] = buffers[k];
      }
      check(clEnqueueNDRangeKernel(queue_.get(), kernel.get(), 1, nullptr, &items, &group, 0, nullptr, nullptr),
            "launch a kernel");
    };
  }

  void finish() override { check(clFinish(queue_.get()), "finish the device's work"); }

  OpenClDriver& driver_;
  Handle<cl_command_queue> queue_;
};

}  // namespace

std::unique_ptr<Queue> OpenClDriver::new_queue(const PlanOptions& /*options*/) {
  return std::make_unique<OpenClStream>(*this);
}

}  // namespace weft::detail::xpu
