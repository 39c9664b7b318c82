#include "weft/backends/cpu/winograd/winograd.h"

#include <algorithm>
#include <map>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/products/gemm.h"
#include "weft/backends/cpu/products/products.h"
#include "weft/ops/layers/conv_op.h"

namespace weft::detail::cpu {
namespace {

// The products must outweigh the transforms of the patches, and those of the weights. The channels also fill the
// widest vector.
constexpr int64_t least_channels = 16, least_patches = 64;

class WinogradRewriter {
 public:
  WinogradRewriter(Schedule& schedule, const PlanOptions& options) : schedule_(schedule), options_(options) {}

  void run() {
    if (std::ranges::none_of(schedule_.steps, is_convolution)) return;
    for (Step& step : schedule_.take_steps()) {
      if (!is_convolution(step) || !replace(step)) schedule_.steps.push_back(std::move(step));
    }
  }

 private:
  Sizes sizes(SlotId slot) const { return schedule_.slots[slot].array.sizes; }

  /// A kernel that a user registered has no traits, and stays.
  static bool is_convolution(const Step& step) {
    return step.when == Step::When::each_run && step.op.get_if<Convolution>() != nullptr &&
           step.entry->key.backend == name && step.traits().cuts != nullptr;
  }

  static bool repays(const Convolution& conv, const Sizes& weight, const Sizes& y) {
    const bool fits = weight[2] == 3 && weight[3] == 3 && conv.stride == Sizes{1, 1} && conv.dilation == Sizes{1, 1} &&
                      conv.groups == 1 && std::max(conv.padding[0], conv.padding[1]) <= 2;
    return fits && std::min(weight[0], weight[1]) >= least_channels && y[0] * (y[2] / 2) * (y[3] / 2) >= least_patches;
  }

  bool replace(const Step& step) {
    const bool is_forward = step.op.get_if<Conv2d>() != nullptr;
    const SlotId x = step.inputs[0], weight = step.inputs[1], bias_or_dout = step.inputs[2], result = step.outputs[0];
    if (!repays(step.op.get<Convolution>(), sizes(weight), sizes(is_forward ? result : bias_or_dout))) return false;
    if (is_forward) {
      add(step, WinogradConv{}, {x, components(step, weight, false), bias_or_dout}, result);
    } else if (step.op.get_if<Conv2dGradInput>() != nullptr) {
      add(step, WinogradConv{}, {bias_or_dout, components(step, weight, true), none}, result);
    } else {
      const SlotId sums =
          schedule_.add_slot({{step.entry->key.dtype, {weight_planes, sizes(weight)[1], sizes(weight)[0]}, {}, true}});
      add(step, WinogradConvGrad{}, {x, bias_or_dout}, sums);
      add(step, WinogradWeightGrad{}, {sums}, result);
    }
    return true;
  }

  /// A step of their own, so that tiles, and all uses of the weight, share them.
  SlotId components(const Step& conv, SlotId weight, bool backward) {
    const auto [found, is_new] = components_.try_emplace({weight, backward}, none);
    if (!is_new) return found->second;
    const DType dtype = conv.entry->key.dtype;
    const int64_t plane = packed_count(dtype, sizes(weight)[backward ? 0 : 1], sizes(weight)[backward ? 1 : 0]);
    const int64_t count = weight_planes * plane + size_of(f64) / size_of(dtype);
    return found->second = append_packing(schedule_, options_, WinogradWeight{backward}, weight, count, conv.origin);
  }

  void add(const Step& conv, const Op& op, std::vector<SlotId> inputs, SlotId output) {
    schedule_.steps.push_back(
        {op, &schedule_.table->at(op.name(), name, conv.entry->key.dtype), std::move(inputs), {output}, conv.origin});
  }

  Schedule& schedule_;
  const PlanOptions& options_;
  std::map<std::pair<SlotId, bool>, SlotId> components_;  // By weight, and whether they go backward.
};

}  // namespace

void use_winograd(Schedule& schedule, const PlanOptions& options) { WinogradRewriter(schedule, options).run(); }

}  // namespace weft::detail::cpu
