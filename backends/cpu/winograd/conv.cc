// The kernels take a block of patches at a time: they transform it, and multiply each component's matrix.
#include <algorithm>
#include <cstring>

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

/// Whether the transforms of numbers with this `energy`, and any sum of their products, stay far from overflow.
bool is_moderate(double energy, DType dtype) { return energy < (dtype == f32 ? 1e24 : 1e200); }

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
    bool is_moderate;
  };

  Patches(const Array& x, const Array& y, int threads)
      : dtype_(x.dtype),
        batch_(y.sizes[0]),
        x_image_(x.count() / batch_),
        y_image_(y.count() / batch_),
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

  /// For the direct formula: where the window of each of the block's pixels starts in x, and where the pixel is in y.
  std::pair<Offsets, Offsets> pixels(const Block& block) const {
    Offsets windows, results;
    for (int64_t p = block.first; p < block.first + block.count; ++p) {
      const Sizes sides{y_[p].down != 0 ? 2 : 1, y_[p].across != 0 ? 2 : 1};
      for (const int64_t at : all_offsets(sides, {x_[p].down, x_[p].across})) windows.push_back(x_[p].offset + at);
      for (const int64_t at : all_offsets(sides, {y_[p].down, y_[p].across})) results.push_back(y_[p].offset + at);
    }
    return {windows, results};
  }
  Offsets window() const { return all_offsets({x_[0].across, 3, 3}, {1, x_[0].down, x_[0].across}); }

  /// `dout` is null unless it is an operand.
  template <class Visit>
  void for_each_block(int task, const std::byte* x, const std::byte* dout, std::byte* scratch,
                      const Visit& visit) const {
    padded_.clear(scratch);
    const Range share = team_.share(task, batch_ * per_image_);
    for (int64_t n = share.begin / per_image_; n * per_image_ < share.end; n += chunk_) {
      const Range chunk{n, std::min(n + chunk_, batch_)};
      const std::byte* images = padded_(x, chunk, scratch);
      const auto energy = [&](const std::byte* batch, int64_t image) {
        return batch != nullptr ? vector_moves(dtype_).energy(batch + n * image * size_of(dtype_), chunk.size() * image)
                                : 0;
      };
      const bool moderate = is_moderate(energy(x, x_image_) + energy(dout, y_image_), dtype_);
      const int64_t end = std::min(share.end - n * per_image_, chunk_ * per_image_);
      for (int64_t first = std::max<int64_t>(share.begin - n * per_image_, 0), count = 0; first < end; first += count) {
        count = ceil_div(end - first, ceil_div(end - first, block_patches));
        visit(Block{images, n, first, count, moderate});
      }
    }
  }

 private:
  static int64_t margin(const Array& x, const Array& y, int axis) { return (y.sizes[axis] + 2 - x.sizes[axis]) / 2; }

  DType dtype_;
  int64_t batch_, x_image_, y_image_, per_image_, chunk_;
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
  const int64_t bytes = size_of(y.dtype), weight_bytes = packed_count(y.dtype, in.channels, out.channels) * bytes;
  const int64_t task_bytes = (in.count() + out.count()) * bytes + patches.scratch_bytes();
  setup.scratch_bytes = patches.team().tasks() * task_bytes;

  return [=, dtype = y.dtype, transforms = vector_patches(y.dtype),
          image_bytes = y.count() / y.sizes[0] * bytes](const KernelCall& call) {
    const auto* weight_energy = reinterpret_cast<const double*>(call.input(1) + weight_planes * weight_bytes);
    patches.team().run([&](int task) {
      std::byte *ins = call.scratch() + task * task_bytes, *outs = ins + in.count() * bytes;
      patches.for_each_block(
          task, call.input(0), nullptr, outs + out.count() * bytes, [&](const Patches::Block& block) {
            std::byte* result = call.output() + block.first_image * image_bytes;
            if (!block.is_moderate || !is_moderate(*weight_energy, dtype)) {
              const auto [windows, results] = patches.pixels(block);
              const Gemm direct(windows, patches.window(), {dtype, Offsets(taps * in.channels), out.channels, 1},
                                results);
              return direct(
                  {block.x, call.input(1) + patch_components * weight_bytes, result, call.input(2), nullptr, true},
                  direct.whole(), nullptr);
            }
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
            transforms.result({result, patches.in_y(block), outs, out.layout(), block.count, out.channels});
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
      const int64_t plane_bytes = in.channels * out.channels * bytes;
      if (task > 0 || !call.accumulates) std::memset(sums_of(task), 0, weight_planes * plane_bytes);
      patches.for_each_block(
          task, call.input(0), call.input(1), scratch + gemm.scratch_bytes(), [&](const Patches::Block& block) {
            const std::byte* slopes = call.input(1) + block.first_image * image_bytes;
            if (!block.is_moderate) {
              const auto [windows, results] = patches.pixels(block);
              const Gemm direct(patches.window(), windows, {dtype, results, out.channels, 1},
                                all_offsets({taps * in.channels}, {out.channels}));
              std::byte* sum = sums_of(task) + patch_components * plane_bytes;
              return direct({block.x, slopes, sum, nullptr, sum}, direct.whole(),
                            allocate_host(direct.scratch_bytes()).get());
            }
            transforms.source({ins, in.layout(), block.x, patches.in_x(block), block.count, in.channels});
            transforms.result_grad({outs, out.layout(), slopes, patches.in_y(block), block.count, out.channels});
            for (int64_t k = 0; k < patch_components; ++k) {
              std::byte* sum = sums_of(task) + k * plane_bytes;
              gemm({ins + k * in.stride * bytes, outs + k * out.stride * bytes, sum, nullptr, sum},
                   {{0, in.channels}, {0, block.count}, {0, out.channels}}, scratch);
            }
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

void register_winograd_conv_kernels(KernelTable& kernels) {
  kernels.add("winograd_conv", name, Layout::channels_last, vector_dtypes(), {prepare_conv, {}, {.cuts = conv_cuts}});
  kernels.add("winograd_conv_grad", name, Layout::channels_last, vector_dtypes(),
              {prepare_conv_grad, {}, {.cuts = conv_grad_cuts}});
}

}  // namespace weft::detail::cpu
