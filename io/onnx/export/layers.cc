// Products, convolutions, pooling and normalisations.
#include "weft/io/onnx/export/lowering.h"
#include "weft/ops/index/gather_op.h"
#include "weft/ops/layers/conv_op.h"
#include "weft/ops/layers/pool_op.h"
#include "weft/ops/layers/softmax_op.h"
#include "weft/ops/layers/window.h"
#include "weft/ops/shape/image_op.h"

namespace weft::detail::onnx {
namespace {

Values present(Values inputs) {
  std::erase_if(inputs, [](V input) { return !input.defined(); });
  return inputs;
}

Value product_of_matrices(S s) {
  if (s[0].rank() == 1 || s[1].rank() == 1) return {};
  const auto& options = s.node.op.get<MatmulOptions>();
  return s.emit("MatMul", {options.transpose_x ? transpose(s[0]) : s[0], options.transpose_y ? transpose(s[1]) : s[1]});
}

Value affine_map(S s) {
  if (s[0].rank() != 2 || !is_float(s[0].dtype())) return {};
  return s.emit("Gemm", present(s.inputs), {{"transB", int64_t{1}}});
}

Sizes on_both_sides(const Sizes& padding) { return {padding[0], padding[1], padding[0], padding[1]}; }
HeightWidth pair_of(const Sizes& two) { return {two[0], two[1]}; }

Attributes sliding(const Convolution& convolution) {
  return {{"strides", convolution.stride}, {"dilations", convolution.dilation}, {"group", convolution.groups}};
}

Value convolved(S s) {
  const auto& convolution = s.node.op.get<Convolution>();
  if (!is_nchw(s[0].type(), convolution.format)) return {};
  Attributes attributes = sliding(convolution);
  attributes["pads"] = on_both_sides(convolution.padding);
  return s.emit("Conv", present(s.inputs), attributes);
}

Value cropped(V x, const Shape& starts, const Shape& shape) {
  if (x.shape() == shape && starts == Shape(2, 0)) return x;
  return reshaped(slice(x, {{2, 3}, starts, {starts[0] + shape[2], starts[1] + shape[3]}}), shape);
}

/// What the windows do not reach depends on sizes, which may be named. So it is padded, and no attribute says it.
Value input_gradient(S s) {
  const auto& convolution = s.node.op.get<Convolution>();
  V weight = s[1], dout = s[2];
  TensorType reached = s.result();
  Shape after(4, 0);
  for (int k = 0; k < 2; ++k) {
    const Dim reach =
        (dout.dim(2 + k) - 1) * convolution.stride[k] + (weight.dim(2 + k) - 1) * convolution.dilation[k] + 1;
    after[2 + k] = max(s[0].dim(2 + k) + convolution.padding[k] - reach, 0);
    reached.shape[2 + k] = reach;
  }
  const Value spread = emit("ConvTranspose", {dout, weight}, reached, sliding(convolution));
  return cropped(pad(spread, Shape(4, 0), after), shape_of(convolution.padding), s.result().shape);
}

/// A convolution of x by dout, in which batch and channels trade places, as do stride and dilation.
Value weight_gradient(S s) {
  const auto& convolution = s.node.op.get<Convolution>();
  const auto [n, channels, h, w] = image_dims(s[0].type(), DataFormat::nchw);
  const int64_t groups = convolution.groups;
  const Value x = transpose(reshape(s[0], {n, groups, channels / groups, h, w}), {2, 1, 0, 3, 4});
  const Value y =
      conv2d(flatten(x, 1, 2), transpose(s[2], {1, 0, 2, 3}), {},
             {pair_of(convolution.dilation), pair_of(convolution.padding), pair_of(convolution.stride), groups});
  return cropped(transpose(y, {1, 0, 2, 3}), {0, 0}, s.result().shape);
}

/// Pooling by gathering, for what ONNX's ops cannot do. Runtimes also differ on the last window of `ceil_mode`.
class Pool {
 public:
  explicit Pool(S s) : pooling_(s.node.op.get<Pooling>()), x_(s[0]) {
    Values places, inside, counts;
    for (int k = 0; k < 2; ++k) {
      const Dim length = x_.dim(2 + k), padding = pooling_.padding[k];
      Window window{pooling_.kernel_size[k], pooling_.stride[k], pooling_.dilation[k], padding, padding};
      if (pooling_.ceil_mode) window = window.overhanging(length);
      const Value at = window.places(s.graph, length) - padding;
      inside.push_back(at >= 0 && at < length);
      // The window's first element stands in for the padding: it changes neither the maximum nor who wins a tie.
      places.push_back(where(inside[k], at, min(where(inside[k], at, length - 1), 1, true)));
      counts.push_back(pooling_.count_include_pad ? window.covered(s.graph, length, 0, length + 2 * padding)
                                                  : sum(cast(inside[k], i64), 1));
    }
    const auto down = [](V rows) { return unsqueeze(rows, {1, 3}); };
    const auto across = [](V columns) { return unsqueeze(columns, {1}); };
    places_ = flatten(down(places[0]) * x_.dim(3) + across(places[1]), 2);
    inside_ = flatten(down(inside[0]) && across(inside[1]), 2);
    counts_ = cast(unsqueeze(counts[0], {1}) * counts[1], x_.dtype());
  }

  Value largest() const { return max(windows(), -1); }
  Value selected(V values) const { return reshape(take_along_axis(flatten(values, 2), winners(), 2), pooled_shape()); }
  Value unselected(V dout) const {
    return reshape(add_along_axis(zeros_like(flatten(x_, 2)), winners(), flatten(dout, 2), 2), x_.shape());
  }

  Value average() const { return sum(where(inside_, windows(), 0), -1) / counts_; }
  Value spread(V dout) const {
    const Value none = zeros(x_.graph(), {x_.dim(0), x_.dim(1), x_.dim(2) * x_.dim(3)}, x_.dtype());
    return reshape(index_add(none, places_, where(inside_, unsqueeze(dout / counts_, {-1}), 0), 2), x_.shape());
  }

 private:
  Shape pooled_shape() const { return pooling_.result(x_.type()).shape; }
  Value windows() const { return gather(flatten(x_, 2), places_, 2); }

  /// For each window of each image, the place of its largest element.
  Value winners() const {
    const Value all = windows();
    return flatten(take_along_axis(broadcast_to(places_, all.shape()), argmax(all, -1, true), -1), 2);
  }

  const Pooling& pooling_;
  Value x_;
  Value places_, inside_;  ///< [height, width, elements of a window]. Places count through a flattened image.
  Value counts_;
};

Value pooled(S s, bool takes_largest) {
  const auto& pooling = s.node.op.get<Pooling>();
  if (!is_nchw(s[0].type(), pooling.format)) return {};
  if (pooling.ceil_mode) return takes_largest ? Pool(s).largest() : Pool(s).average();
  Attributes attributes{
      {"kernel_shape", pooling.kernel_size}, {"strides", pooling.stride}, {"pads", on_both_sides(pooling.padding)}};
  if (takes_largest) attributes["dilations"] = pooling.dilation;
  if (!takes_largest) attributes["count_include_pad"] = int64_t{pooling.count_include_pad};
  return s.emit(takes_largest ? "MaxPool" : "AveragePool", s.inputs, attributes);
}

Value along_rows(S s, const std::string& op) {
  return s[0].rank() == 0 ? Value() : s.emit(op, s.inputs, {{"axis", s.node.op.get<AlongRows>().axis}});
}

// ONNX's attributes are float32, so these two serve only that.
Value layer_normalization(S s) {
  if (s[0].dtype() != f32 || !s[1].defined()) return {};
  const auto& [axis, epsilon] = s.node.op.get<NormOptions>();
  return s.emit("LayerNormalization", present(s.inputs), {{"axis", axis}, {"epsilon", epsilon}});
}

Values batch_normalization(S s) {
  const auto& options = s.node.op.get<BatchNormOptions>();
  if (s[0].dtype() != f32 || options.training || !s[1].defined() || !s[2].defined()) return {};
  return {s.emit("BatchNormalization", s.inputs, {{"epsilon", options.epsilon}}), s[3], s[4]};
}

}  // namespace

void add_layers(Rules& rules) {
  rules.add_widening("matmul", product_of_matrices);
  rules.add("linear", affine_map);
  rules.add("conv2d", convolved);
  rules.add("conv2d_grad_input", input_gradient);
  rules.add("conv2d_grad_weight", weight_gradient);
  rules.add("max_pool2d", [](S s) { return pooled(s, true); });
  rules.add("avg_pool2d", [](S s) { return pooled(s, false); });
  rules.add("max_pool2d_select", [](S s) { return Pool(s).selected(s[1]); });
  rules.add("max_pool2d_grad", [](S s) { return Pool(s).unselected(s[1]); });
  rules.add("avg_pool2d_grad", [](S s) { return Pool(s).spread(s[1]); });
  rules.add("softmax", [](S s) { return along_rows(s, "Softmax"); });
  rules.add("log_softmax", [](S s) { return along_rows(s, "LogSoftmax"); });
  rules.add("layer_norm", layer_normalization);
  rules.add_many("batch_norm", batch_normalization);
}

}  // namespace weft::detail::onnx
