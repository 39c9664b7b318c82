// Convolutions as matrix products whose left operand is read straight from padded channels-last images.
#include <algorithm>
#include <cstring>
#include <map>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/products/gemm.h"
#include "weft/backends/cpu/products/padded_images.h"
#include "weft/backends/images.h"
#include "weft/core/tensor/storage.h"
#include "weft/ops/layers/conv_op.h"

namespace weft::detail::cpu {
namespace {

/// Small images are taken several at a time, so that each product has about this many pixels.
int64_t chunk_for(const Array& images, int threads) {
  constexpr int64_t pixels = 256;
  const int64_t wanted = pixels / std::max<int64_t>(images.sizes[2] * images.sizes[3], 1);
  return std::max<int64_t>(std::min(wanted, ceil_div(images.sizes[0], threads)), 1);
}

/// The offset of each sum of one term from every list, the last list running fastest.
Offsets combinations(const std::vector<Offsets>& lists) {
  Offsets sums{0};
  for (const Offsets& list : lists) {
    Offsets longer;
    longer.reserve(sums.size() * list.size());
    for (const int64_t sum : sums) {
      for (const int64_t term : list) longer.push_back(sum + term);
    }
    sums = std::move(longer);
  }
  return sums;
}

Offsets steps(int64_t count, int64_t stride) { return all_offsets({count}, {stride}); }

/// Whether each channel is a group, so that vectors can run across the groups.
bool is_depthwise(const Convolution& conv, const Array& weight) {
  return conv.groups > 1 && weight.sizes[0] == conv.groups && weight.sizes[1] == 1;
}

/// Along the height or the width: result pixels that read the same taps.
struct Phase {
  Offsets source_pixels, result_pixels;
  Offsets source_taps, weight_taps;
};

/// Writes images whose pixels are products of windows of `source` with a matrix of weights: a convolution, or the
/// gradient of its input.
class WindowKernel {
 public:
  struct Geometry {
    size_t source;  ///< Among the inputs.
    PaddedImages padded;
    int64_t chunk;
    std::array<std::vector<Phase>, 2> phases;
    int64_t weight_source_stride, weight_result_stride;  ///< Along the channels of each side.
  };

  WindowKernel(KernelSetup& setup, const Geometry& geometry)
      : source_(geometry.source),
        padded_(geometry.padded),
        chunk_(geometry.chunk),
        batch_(setup.outputs[0].sizes[0]),
        groups_(is_depthwise(setup.op.get<Convolution>(), setup.inputs[1]) ? 1 : setup.op.get<Convolution>().groups),
        has_bias_(source_ == 0 && setup.inputs[2].present),
        team_(1, 0, 1) {
    const Array &weight = setup.inputs[1], &y = setup.outputs[0];
    const bool depthwise = is_depthwise(setup.op.get<Convolution>(), weight);
    const int64_t bytes = size_of(y.dtype), depth = depthwise ? 1 : setup.inputs[source_].sizes[1] / groups_,
                  columns = y.sizes[1] / groups_;
    source_group_bytes_ = depth * bytes;
    result_group_bytes_ = columns * bytes;
    weight_group_bytes_ = weight.sizes[0] / groups_ * weight.strides[0] * bytes;
    image_bytes_ = y.count() / batch_ * bytes;
    double work = 0;
    for (const Phase& h : geometry.phases[0]) {
      for (const Phase& w : geometry.phases[1]) {
        const Offsets weights =
            combinations({h.weight_taps, w.weight_taps, steps(depth, geometry.weight_source_stride)});
        gemms_.emplace_back(
            combinations({steps(chunk_, padded_.strides()[0]), h.source_pixels, w.source_pixels}),
            combinations({h.source_taps, w.source_taps, steps(depth, 1)}),
            RightMatrix(y.dtype, weights, columns, depthwise ? weight.strides[0] : geometry.weight_result_stride),
            combinations({steps(chunk_, y.strides[0]), h.result_pixels, w.result_pixels}), depthwise);
        packed_bytes_ += groups_ * gemms_.back().right().packed_bytes();
        work += gemms_.back().work() * static_cast<double>(groups_ * batch_) / static_cast<double>(chunk_);
      }
    }
    team_ = Team(setup.threads, work, setup.threads);
    setup.scratch_bytes = packed_bytes_ + team_.tasks() * padded_.scratch_bytes();
  }

  void operator()(const KernelCall& call) const {
    pack(call.scratch(), call.input(1));
    team_.run([&](int task) {
      std::byte* scratch = call.scratch() + packed_bytes_ + task * padded_.scratch_bytes();
      padded_.clear(scratch);
      // With fewer images than tasks, each takes some pixels of every image.
      const bool shares_images = batch_ < team_.tasks();
      const Range images = shares_images ? Range{0, batch_} : team_.share(task, batch_);
      for (int64_t n = images.begin; n < images.end; n += chunk_) {
        const Range chunk{n, std::min(n + chunk_, images.end)};
        const std::byte* source = padded_(call.input(source_), chunk, scratch);
        const std::byte* packed = call.scratch();
        for (const Gemm& gemm : gemms_) {
          Gemm::Block block = gemm.whole();
          block.rows.end = block.rows.end / chunk_ * chunk.size();
          if (shares_images) block.rows = team_.share(task, block.rows.end);
          for (int64_t g = 0; g < groups_; ++g, packed += gemm.right().packed_bytes()) {
            gemm({source + g * source_group_bytes_, packed, call.output() + n * image_bytes_ + g * result_group_bytes_,
                  has_bias_ ? call.input(2) + g * result_group_bytes_ : nullptr, nullptr, true},
                 block, nullptr);
          }
        }
      }
    });
  }

 private:
  void pack(std::byte* packed, const std::byte* weight) const {
    for (const Gemm& gemm : gemms_) {
      for (int64_t g = 0; g < groups_; ++g, packed += gemm.right().packed_bytes()) {
        gemm.right().pack(packed, weight + g * weight_group_bytes_, gemm.whole().columns);
      }
    }
  }

  size_t source_;
  PaddedImages padded_;
  int64_t chunk_, batch_, groups_;
  bool has_bias_;
  Team team_;
  std::vector<Gemm> gemms_;
  int64_t source_group_bytes_, result_group_bytes_, weight_group_bytes_, image_bytes_, packed_bytes_ = 0;
};

PaddedImages padded_input(const Convolution& conv, const Array& x, int64_t chunk) {
  return {x, {conv.padding[0], conv.padding[1]}, {conv.padding[0], conv.padding[1]}, chunk};
}

/// Whether there are so few pixels that a pass over the weights costs as much as using them.
bool streams_weights(const Op& op, size_t input, const Sizes& y) {
  return input == 1 && op.get<Convolution>().groups == 1 && y[0] * y[2] * y[3] <= y[1];
}

/// Each task takes some of the result's channels, and packs their weights in its first cache as it goes.
Launch prepare_streaming_conv(KernelSetup& setup) {
  const auto& conv = setup.op.get<Convolution>();
  const Array &weight = setup.inputs[1], &y = setup.outputs[0];
  const PaddedImages padded = padded_input(conv, setup.inputs[0], y.sizes[0]);
  const Strides& x = padded.strides();
  const Sizes pixels{y.sizes[0], y.sizes[2], y.sizes[3]}, window(weight.sizes.begin() + 1, weight.sizes.end());
  const Gemm gemm(
      all_offsets(pixels, {x[0], conv.stride[0] * x[2], conv.stride[1] * x[3]}),
      all_offsets(window, {1, conv.dilation[0] * x[2], conv.dilation[1] * x[3]}),
      {y.dtype, all_offsets(window, {weight.strides.begin() + 1, weight.strides.end()}), y.sizes[1], weight.strides[0]},
      steps(product(pixels), y.sizes[1]));
  const Team team(setup.threads, gemm.work(), ceil_div(y.sizes[1], gemm.panel_width()));
  setup.scratch_bytes = padded.scratch_bytes() + team.tasks() * gemm.scratch_bytes();
  return [=, batch = y.sizes[0]](const KernelCall& call) {
    padded.clear(call.scratch());
    const std::byte* source = padded(call.input(0), {0, batch}, call.scratch());
    team.run([&](int task) {
      const auto [rows, depths, columns] = gemm.whole();
      const Range share = team.share(task, columns.end, gemm.panel_width());
      // A panel at a time reads each channel's weights from end to end.
      for (int64_t first = share.begin; first < share.end; first += gemm.panel_width()) {
        gemm({source, call.input(1), call.output(), call.input(2)},
             {rows, depths, {first, std::min(first + gemm.panel_width(), share.end)}},
             call.scratch() + padded.scratch_bytes() + task * gemm.scratch_bytes());
      }
    });
  };
}

Launch prepare_conv(KernelSetup& setup) {
  const auto& conv = setup.op.get<Convolution>();
  const Array &weight = setup.inputs[1], &y = setup.outputs[0];
  if (streams_weights(setup.op, 1, y.sizes)) return prepare_streaming_conv(setup);
  const int64_t chunk = chunk_for(y, setup.threads);
  WindowKernel::Geometry geometry{
      0, padded_input(conv, setup.inputs[0], chunk), chunk, {}, weight.strides[1], weight.strides[0]};
  for (int k = 0; k < 2; ++k) {
    const int64_t pixel = geometry.padded.strides()[2 + k], taps = weight.sizes[2 + k];
    geometry.phases[k] = {{steps(y.sizes[2 + k], conv.stride[k] * pixel), steps(y.sizes[2 + k], y.strides[2 + k]),
                           steps(taps, conv.dilation[k] * pixel), steps(taps, weight.strides[2 + k])}};
  }
  return WindowKernel(setup, geometry);
}

/// Pixel p of dx meets tap t in pixel (p + padding - t * dilation) / stride of dout, where that is a whole number.
/// So pixels with the same remainder read the same taps, and no product is wasted on the gaps of a stride.
Launch prepare_grad_input(KernelSetup& setup) {
  const auto& conv = setup.op.get<Convolution>();
  const Array &weight = setup.inputs[1], &dout = setup.inputs[2], &dx = setup.outputs[0];
  PaddedImages::Margins before{}, after{};
  for (int k = 0; k < 2; ++k) {
    before[k] = std::max<int64_t>((weight.sizes[2 + k] - 1) * conv.dilation[k] - conv.padding[k], 0) / conv.stride[k];
    after[k] = std::max<int64_t>((dx.sizes[2 + k] - 1 + conv.padding[k]) / conv.stride[k] + 1 - dout.sizes[2 + k], 0);
  }
  const int64_t chunk = chunk_for(dout, setup.threads);
  WindowKernel::Geometry geometry{2, {dout, before, after, chunk}, chunk, {}, weight.strides[0], weight.strides[1]};
  for (int k = 0; k < 2; ++k) {
    const int64_t pixel = geometry.padded.strides()[2 + k], stride = conv.stride[k];
    std::map<int64_t, Phase> phases;
    for (int64_t p = 0; p < dx.sizes[2 + k]; ++p) {
      Phase& phase = phases[(p + conv.padding[k]) % stride];
      phase.source_pixels.push_back(((p + conv.padding[k]) / stride + before[k]) * pixel);
      phase.result_pixels.push_back(p * dx.strides[2 + k]);
    }
    for (int64_t t = 0; t < weight.sizes[2 + k]; ++t) {
      const auto phase = phases.find(t * conv.dilation[k] % stride);
      if (phase == phases.end()) continue;
      phase->second.source_taps.push_back(-(t * conv.dilation[k] / stride) * pixel);
      phase->second.weight_taps.push_back(t * weight.strides[2 + k]);
    }
    for (auto& [remainder, phase] : phases) geometry.phases[k].push_back(std::move(phase));
  }
  return WindowKernel(setup, geometry);
}

/// Each task adds up its images' products of [window, pixels] and [pixels, out]. Their sum is then transposed.
Launch prepare_grad_weight(KernelSetup& setup) {
  const auto& conv = setup.op.get<Convolution>();
  const Array &dout = setup.inputs[2], &dweight = setup.outputs[0];
  const DType dtype = dout.dtype;
  const bool depthwise = is_depthwise(conv, dweight);
  const int64_t bytes = size_of(dtype), batch = dout.sizes[0], outs = dout.sizes[1],
                groups = depthwise ? 1 : conv.groups;
  const int64_t chunk = chunk_for(dout, setup.threads), pixels = dout.sizes[2] * dout.sizes[3];
  const int64_t count = dweight.count(), window = count / outs, depth = dweight.sizes[1];
  const PaddedImages padded = padded_input(conv, setup.inputs[0], chunk);
  const Strides& x = padded.strides();
  const Gemm gemm(
      all_offsets({dweight.sizes[2], dweight.sizes[3], depth}, {conv.dilation[0] * x[2], conv.dilation[1] * x[3], 1}),
      all_offsets({chunk, dout.sizes[2], dout.sizes[3]}, {x[0], conv.stride[0] * x[2], conv.stride[1] * x[3]}),
      RightMatrix(dtype, steps(chunk * pixels, outs), outs / groups, 1), steps(window, outs), depthwise);
  const Team team(setup.threads, gemm.work() * static_cast<double>(groups * batch) / static_cast<double>(chunk),
                  std::max(batch, groups));
  // Tasks that take groups share one sum.
  const bool by_groups = groups >= team.tasks();
  const StridedCopy transpose(dweight.sizes, dweight.strides, dense_strides(dweight.sizes, {2, 3, 1, 0}), bytes);
  const int64_t sum_bytes = round_up(count * bytes, storage_alignment);
  const int64_t task_bytes = sum_bytes + padded.scratch_bytes() + gemm.scratch_bytes();
  setup.scratch_bytes = team.tasks() * task_bytes;

  return [=](const KernelCall& call) {
    if (batch == 0) std::memset(call.scratch(), 0, sum_bytes);
    team.run([&](int task) {
      std::byte *sum = call.scratch() + task * task_bytes, *scratch = sum + sum_bytes;
      padded.clear(scratch);
      const Range images = by_groups ? Range{0, batch} : team.share(task, batch),
                  own = by_groups ? team.share(task, groups) : Range{0, groups};
      if (by_groups) sum = call.scratch();
      for (int64_t n = images.begin; n < images.end; n += chunk) {
        const Range part{n, std::min(n + chunk, images.end)};
        const std::byte* source = padded(call.input(0), part, scratch);
        Gemm::Block block = gemm.whole();
        block.depths.end = part.size() * pixels;
        for (int64_t g = own.begin; g < own.end; ++g) {
          const int64_t first_out = g * outs / groups;
          std::byte* target = sum + first_out * bytes;
          gemm({source + g * depth * bytes, call.input(2) + (n * pixels * outs + first_out) * bytes, target, nullptr,
                n != images.begin ? target : nullptr},
               block, scratch + padded.scratch_bytes());
        }
      }
    });
    for (int task = 1; task < team.tasks() && !by_groups; ++task) {
      add_elements(dtype, call.scratch(), call.scratch() + task * task_bytes, count);
    }
    transpose(call.output(), call.scratch());
  };
}

// Each tile packs the weights anew, which only so many pixels repay.
constexpr int64_t least_tile_pixels = 768;

std::vector<Cut> conv_cuts(const KernelSetup& setup) {
  return batch_cuts({{0, Cut::whole, Cut::whole}, {0}}, setup.outputs[0], least_tile_pixels);
}
std::vector<Cut> grad_input_cuts(const KernelSetup& setup) {
  return batch_cuts({{0, Cut::whole, 0}, {0}}, setup.inputs[2], least_tile_pixels);
}
std::vector<Cut> grad_weight_cuts(const KernelSetup& setup) {
  return batch_cuts({{0, Cut::whole, 0}, {Cut::summed}}, setup.inputs[2], least_tile_pixels);
}

}  // namespace

void register_conv_kernels(KernelTable& kernels) {
  kernels.add("conv2d", name, Layout::channels_last, vector_dtypes(),
              {prepare_conv, unless_nchw<Convolution>, {.takes_any_strides = streams_weights, .cuts = conv_cuts}});
  kernels.add("conv2d_grad_input", name, Layout::channels_last, vector_dtypes(),
              {prepare_grad_input, {}, {.cuts = grad_input_cuts}});
  kernels.add("conv2d_grad_weight", name, Layout::channels_last, vector_dtypes(),
              {prepare_grad_weight, {}, {.cuts = grad_weight_cuts}});
}

}  // namespace weft::detail::cpu
