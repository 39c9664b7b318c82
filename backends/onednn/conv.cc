// Images stay channels-last. Weights are reordered into the layout that each primitive asks for.
#include "weft/backends/images.h"
#include "weft/backends/onednn/primitive.h"
#include "weft/ops/layers/conv_op.h"

namespace weft::detail::onednn {
namespace {

constexpr auto direct = dnnl::algorithm::convolution_direct;

Descriptor described(const Array& array) { return strided(array.dtype, array.sizes, array.strides); }

struct Geometry {
  Descriptor x, weight, best_weight, y;
  Sizes stride, gaps, padding;

  Geometry(const Op& op, const Array& image, Array weights, const Array& result)
      : x(described(image)), y(described(result)) {
    const auto& conv = op.get<Convolution>();
    if (conv.groups > 1) {
      weights.sizes[0] /= conv.groups;
      weights.strides.insert(weights.strides.begin(), weights.sizes[0] * weights.strides[0]);
      weights.sizes.insert(weights.sizes.begin(), conv.groups);
    }
    weight = described(weights);
    best_weight = unconstrained(weights.dtype, weights.sizes);
    stride = conv.stride;
    gaps = {conv.dilation[0] - 1, conv.dilation[1] - 1};
    padding = conv.padding;
  }

  /// A zero descriptor stands for no bias.
  dnnl::convolution_forward::primitive_desc forward(const Descriptor& bias = {}) const {
    return describe<dnnl::convolution_forward>()(dnnl::prop_kind::forward_training, direct, x, best_weight, bias, y,
                                                 stride, gaps, padding, padding);
  }
};

Launch prepare_conv(KernelSetup& setup) {
  const Geometry g(setup.op, setup.inputs[0], setup.inputs[1], setup.outputs[0]);
  const Descriptor bias = setup.inputs[2].present ? described(setup.inputs[2]) : Descriptor();
  const auto conv = g.forward(bias);
  Sequence sequence(setup);
  std::vector<std::pair<int, Sequence::Place>> arguments{
      {DNNL_ARG_SRC, Sequence::input(0, g.x)},
      {DNNL_ARG_WEIGHTS, sequence.in_layout(Sequence::input(1, g.weight), conv.weights_desc())},
      {DNNL_ARG_DST, Sequence::output(g.y)}};
  if (setup.inputs[2].present) arguments.emplace_back(DNNL_ARG_BIAS, Sequence::input(2, bias));
  sequence.add(conv, arguments);
  return sequence;
}

Launch prepare_grad_input(KernelSetup& setup) {
  const Geometry g(setup.op, setup.outputs[0], setup.inputs[1], setup.inputs[2]);
  const auto conv = describe<dnnl::convolution_backward_data>(g.forward())(direct, g.x, g.best_weight, g.y, g.stride,
                                                                           g.gaps, g.padding, g.padding);
  Sequence sequence(setup);
  sequence.add(conv, {{DNNL_ARG_WEIGHTS, sequence.in_layout(Sequence::input(1, g.weight), conv.weights_desc())},
                      {DNNL_ARG_DIFF_DST, Sequence::input(2, g.y)},
                      {DNNL_ARG_DIFF_SRC, Sequence::output(g.x)}});
  return sequence;
}

Launch prepare_grad_weight(KernelSetup& setup) {
  const Geometry g(setup.op, setup.inputs[0], setup.outputs[0], setup.inputs[2]);
  const auto conv = describe<dnnl::convolution_backward_weights>(g.forward())(direct, g.x, g.best_weight, g.y, g.stride,
                                                                              g.gaps, g.padding, g.padding);
  Sequence sequence(setup);
  const Sequence::Place gradient = sequence.temporary(conv.diff_weights_desc());
  sequence.add(conv, {{DNNL_ARG_SRC, Sequence::input(0, g.x)},
                      {DNNL_ARG_DIFF_DST, Sequence::input(2, g.y)},
                      {DNNL_ARG_DIFF_WEIGHTS, gradient}});
  sequence.add_reorder(gradient, Sequence::output(g.weight));
  return sequence;
}

std::string decline(const Op& op, const InputTypes& inputs) {
  const std::string reason = unless_nchw<Convolution>(op, inputs);
  return reason.empty() ? unless_filled(op, inputs) : reason;
}

}  // namespace

void register_conv_kernels(KernelTable& kernels) {
  const auto add = [&](const char* op, Launch (*prepare)(KernelSetup&)) {
    kernels.add(op, name, Layout::channels_last, supported_dtypes(),
                {guarded(prepare), decline, {.worth_borrowing = repays}});
  };
  add("conv2d", prepare_conv);
  add("conv2d_grad_input", prepare_grad_input);
  add("conv2d_grad_weight", prepare_grad_weight);
}

}  // namespace weft::detail::onednn
