#include <algorithm>
#include <cstring>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/images.h"
#include "weft/backends/movement.h"
#include "weft/core/tensor/storage.h"
#include "weft/ops/layers/pool_op.h"

namespace weft::detail::cpu {
namespace {

std::vector<WindowSpan> spans_along(const Pooling& pooling, int k, int64_t size, int64_t windows, int64_t stride) {
  const int64_t taps = pooling.kernel_size[k], dilation = pooling.dilation[k], padding = pooling.padding[k];
  std::vector<WindowSpan> spans;
  for (int64_t window = 0; window < windows; ++window) {
    const int64_t start = window * pooling.stride[k] - padding;
    const int64_t first = ceil_div(std::max<int64_t>(-start, 0), dilation);
    const int64_t count = std::max<int64_t>(std::min(taps, ceil_div(size - start, dilation)) - first, 0);
    spans.push_back({(start + first * dilation) * stride, count, dilation * stride,
                     pooling.count_include_pad ? std::min(taps, size + padding - start) : count});
  }
  return spans;
}

bool is_partition(const Pooling& pooling, const Sizes& image, const Sizes& pooled) {
  return std::ranges::all_of(std::array{0, 1}, [&](int k) {
    return pooling.stride[k] == pooling.kernel_size[k] && pooling.dilation[k] == 1 &&
           pooled[2 + k] * pooling.stride[k] - pooling.padding[k] >= image[2 + k];
  });
}

/// The first input is the image, or stands for its shape. The last is what is pooled, or the gradient to spread.
template <ImagePooling VectorPooling::*function, bool is_gradient>
Launch prepare_pooling(KernelSetup& setup) {
  const auto& pooling = setup.op.get<Pooling>();
  const Array &x = setup.inputs[0], &y = setup.outputs[0];
  const Sizes pooled = sizes_of(pooling.result(type_of(x)).shape);
  const int64_t batch = x.sizes[0], channels = x.sizes[1];
  const ImageWindows windows{spans_along(pooling, 0, x.sizes[2], pooled[2], x.sizes[3] * channels),
                             spans_along(pooling, 1, x.sizes[3], pooled[3], channels), channels,
                             is_partition(pooling, x.sizes, pooled)};
  const auto image_bytes = [&](const Array& array) { return array.count() / batch * size_of(array.dtype); };
  const Team team(setup.threads, 3.0 * static_cast<double>(x.count()), batch);
  const int64_t overlap =
      ceil_div(pooling.kernel_size[0], pooling.stride[0]) * ceil_div(pooling.kernel_size[1], pooling.stride[1]);
  const int64_t excess_bytes = is_gradient && overlap > short_sum ? image_bytes(y) : 0;
  setup.scratch_bytes = team.tasks() * excess_bytes;
  return [=, pool = vector_pooling(y.dtype).*function, last = setup.inputs.size() - 1, x_bytes = image_bytes(x),
          from_bytes = image_bytes(setup.inputs.back()), to_bytes = image_bytes(y)](const KernelCall& call) {
    team.run([&](int task) {
      std::byte* excess = excess_bytes > 0 ? call.scratch() + task * excess_bytes : nullptr;
      const Range images = team.share(task, batch);
      for (int64_t n = images.begin; n < images.end; ++n) {
        if (is_gradient && !windows.partition) std::memset(call.output() + n * to_bytes, 0, to_bytes);
        std::fill_n(excess, excess_bytes, std::byte{});
        pool(windows, call.input(0) != nullptr ? call.input(0) + n * x_bytes : nullptr,
             call.input(last) + n * from_bytes, call.output() + n * to_bytes, excess);
      }
    });
  };
}

}  // namespace

void register_pool_kernels(KernelTable& kernels) {
  const auto add = [&](const char* op, Launch (*prepare)(KernelSetup&)) {
    kernels.add(op, name, Layout::channels_last, vector_dtypes(),
                {prepare, unless_nchw<Pooling>, {.cuts = first_axis_cuts}});
  };
  add("max_pool2d", prepare_pooling<&VectorPooling::max, false>);
  add("max_pool2d_select", prepare_pooling<&VectorPooling::max_select, false>);
  add("max_pool2d_grad", prepare_pooling<&VectorPooling::max_grad, true>);
  add("avg_pool2d", prepare_pooling<&VectorPooling::mean, false>);
  add("avg_pool2d_grad", prepare_pooling<&VectorPooling::mean_grad, true>);
}

}  // namespace weft::detail::cpu
