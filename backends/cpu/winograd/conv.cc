// The kernels take a block of patches at a time: they transform it, and multiply each component's matrix.
#include <algorithm>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/products/gemm.h"
#include "weft/backends/cpu/products/padded_images.h"
#include "weft/backends/cpu/winograd/winograd.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

// A block's components should stay in the second cache.
constexpr int64_t block_patches = 60;

/// A block's components, as 16 matrices of [patches, channels].
struct Components {
  int64_t channels, stride;  ///< The stride is an odd number of cache lines, so that the matrices use different sets.

  explicit Components(const Array& images)
      : channels(images.sizes[1]),
        stride((ceil_div(block_patches * channels * size_of(images.dtype), storage_alignment) | 1) * storage_alignment /
               size_of(images.dtype)) {}

  int64_t count() const { return patch_components * stride; }
  Offsets rows() const { return all_offsets({block_patches}, {channels}); }
  PatchLayout layout() const { return {.down = patch_side * stride, .across = stride, .next = channels}; }
};

/// The patches of x and of y in a convolution, and the tasks that share them.
class Patches {
 public:
  /// Some patches of a few images.
  struct Block {
    const std::byte* x;  ///< The padded images.
    int64_t first_image;
    int64_t first, count;
  };

  Patches(const Array& x, const Array& y, int threads)
      : batch_(y.sizes[0]),
        per_image_(ceil_div(y.sizes[2], 2) * ceil_div(y.sizes[3], 2)),
        chunk_(std::clamp<int64_t>(block_patches / per_image_, 1, batch_)),
        padded_(x, {margin(x, y, 2), margin(x, y, 3)},
                {margin(x, y, 2) + y.sizes[2] % 2, margin(x, y, 3) + y.sizes[3] % 2}, chunk_),
        team_(threads, static_cast<double>(y.count()) * static_cast<double>(x.sizes[1]), batch_ * per_image_) {
    const Strides& s = padded_.strides();
    for (int64_t n = 0; n < chunk_; ++n) {
      for (int64_t h = 0; h < y.sizes[2]; h += 2) {
        for (int64_t w = 0; w < y.sizes[3]; w += 2) {
          x_.push_back({n * s[0] + h * s[2] + w * s[3], s[2], s[3]});
          y_.push_back({n * y.strides[0] + h * y.strides[2] + w * y.strides[3], h + 1 < y.sizes[2] ? y.strides[2] : 0,
                        w + 1 < y.sizes[3] ? y.strides[3] : 0});
        }
      }
    }
  }

  const Team& team() const { return team_; }
  int64_t scratch_bytes() const { return padded_.scratch_bytes(); }
  PatchLayout in_x(const Block& block) const { return {.list = &x_[block.first]}; }
  PatchLayout in_y(const Block& block) const { return {.list = &y_[block.first]}; }

  template <class Visit>
  void for_each_block(int task, const std::byte* x, std::byte* scratch, const Visit& visit) const {
    padded_.clear(scratch);
    const Range share = team_.share(task, batch_ * per_image_);
    for (int64_t n = share.begin / per_image_; n * per_image_ < share.end; n += chunk_) {
      const std::byte* images = padded_(x, {n, std::min(n + chunk_, batch_)}, scratch);
      const int64_t end = std::min(share.end - n * per_image_, chunk_ * per_image_);
      for (int64_t first = std::max<int64_t>(share.begin - n * per_image_, 0), count = 0; first < end; first += count) {
        count = ceil_div(end - first, ceil_div(end - first, block_patches));
        visit(Block{images, n, first, count});
      }
    }
  }

 private:
  static int64_t margin(const Array& x, const Array& y, int axis) { return (y.sizes[axis] + 2 - x.sizes[axis]) / 2; }

  int64_t batch_, per_image_, chunk_;
  PaddedImages padded_;
  Team team_;
  std::vector<Patch> x_, y_;  // Of one chunk of images.
};

Launch prepare_conv(KernelSetup& setup) {
  const Array &x = setup.inputs[0], &y = setup.outputs[0];
  const Patches patches(x, y, setup.threads);
  const Components in(x), out(y);
  const Gemm gemm(in.rows(), all_offsets({in.channels}, {1}),
                  RightMatrix(y.dtype, all_offsets({in.channels}, {out.channels}), out.channels, 1), out.rows());
  const int64_t bytes = size_of(y.dtype), weight_bytes = setup.inputs[1].count() / patch_components * bytes;
  const int64_t task_bytes = (in.count() + out.count()) * bytes + patches.scratch_bytes();
  setup.scratch_bytes = patches.team().tasks() * task_bytes;

  return
      [=, transforms = vector_patches(y.dtype), image_bytes = y.count() / y.sizes[0] * bytes](const KernelCall& call) {
        patches.team().run([&](int task) {
          std::byte *ins = call.scratch() + task * task_bytes, *outs = ins + in.count() * bytes;
          patches.for_each_block(task, call.input(0), outs + out.count() * bytes, [&](const Patches::Block& block) {
            transforms.source({ins, in.layout(), block.x, patches.in_x(block), block.count, in.channels});
            for (int64_t k = 0; k < patch_components; ++k) {
              // Component (1, 1) goes into each pixel once, so it can carry the bias.
              gemm({.a = ins + k * in.stride * bytes,
                    .b = call.input(1) + k * weight_bytes,
                    .c = outs + k * out.stride * bytes,
                    .bias = k == patch_side + 1 ? call.input(2) : nullptr,
                    .is_packed = true},
                   {{0, block.count}, {0, in.channels}, {0, out.channels}}, nullptr);
            }
            transforms.result({call.output() + block.first_image * image_bytes, patches.in_y(block), outs, out.layout(),
                               block.count, out.channels});
          });
        });
      };
}

/// Each task adds up its own blocks. The first does so in the output.
Launch prepare_conv_grad(KernelSetup& setup) {
  const Array &x = setup.inputs[0], &dout = setup.inputs[1];
  const Patches patches(x, dout, setup.threads);
  const Components in(x), out(dout);
  const Gemm gemm(all_offsets({in.channels}, {1}), in.rows(), RightMatrix(x.dtype, out.rows(), out.channels, 1),
                  all_offsets({in.channels}, {out.channels}));
  const int64_t bytes = size_of(x.dtype), count = setup.outputs[0].count();
  const int64_t task_bytes = (in.count() + out.count()) * bytes + gemm.scratch_bytes() + patches.scratch_bytes();
  const int tasks = patches.team().tasks();
  setup.scratch_bytes = tasks * task_bytes + (tasks - 1) * count * bytes;

  return [=, dtype = x.dtype, transforms = vector_patches(x.dtype),
          image_bytes = dout.count() / dout.sizes[0] * bytes](const KernelCall& call) {
    const auto sums_of = [&](int task) {
      return task == 0 ? call.output() : call.scratch() + tasks * task_bytes + (task - 1) * count * bytes;
    };
    patches.team().run([&](int task) {
      std::byte *ins = call.scratch() + task * task_bytes, *outs = ins + in.count() * bytes;
      std::byte* scratch = outs + out.count() * bytes;
      bool adds = task == 0 && call.accumulates;
      patches.for_each_block(task, call.input(0), scratch + gemm.scratch_bytes(), [&](const Patches::Block& block) {
        transforms.source({ins, in.layout(), block.x, patches.in_x(block), block.count, in.channels});
        transforms.result_grad({outs, out.layout(), call.input(1) + block.first_image * image_bytes,
                                patches.in_y(block), block.count, out.channels});
        for (int64_t k = 0; k < patch_components; ++k) {
          std::byte* sum = sums_of(task) + k * in.channels * out.channels * bytes;
          gemm({ins + k * in.stride * bytes, outs + k * out.stride * bytes, sum, nullptr, adds ? sum : nullptr},
               {{0, in.channels}, {0, block.count}, {0, out.channels}}, scratch);
        }
        adds = true;
      });
    });
    for (int task = 1; task < tasks; ++task) add_elements(dtype, call.output(), sums_of(task), count);
  };
}

// A tile fills a block.
constexpr int64_t least_tile_pixels = 4 * block_patches;

std::vector<Cut> conv_cuts(const KernelSetup& setup) {
  return batch_cuts({{0, Cut::whole, Cut::whole}, {0}}, setup.outputs[0], least_tile_pixels);
}
std::vector<Cut> conv_grad_cuts(const KernelSetup& setup) {
  return batch_cuts({{0, 0}, {Cut::accumulated}}, setup.inputs[1], least_tile_pixels);
}

}  // namespace

void register_winograd_conv_kernels(KernelRegistry& kernels) {
  kernels.add("winograd_conv", name, Layout::channels_last, vector_dtypes(), {prepare_conv, {}, {.cuts = conv_cuts}});
  kernels.add("winograd_conv_grad", name, Layout::channels_last, vector_dtypes(),
              {prepare_conv_grad, {}, {.cuts = conv_grad_cuts}});
}

}  // namespace weft::detail::cpu
