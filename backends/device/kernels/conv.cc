// Convolutions go to the device's library if it has one. Otherwise a work item adds up one element.
#include <algorithm>

#include "weft/backends/device/kernels/kernels.h"
#include "weft/backends/device/kernels/windows.h"
#include "weft/backends/images.h"
#include "weft/ops/layers/conv_op.h"

namespace weft::detail::device {
namespace {

using Result = ConvolutionShape::Result;

// The gradient of the weight is added up in parts of the batch, until there are this many work items.
constexpr int64_t enough_weight_items = 1 << 16;

/// All three ops have x and the weight, or their shapes, as their first inputs.
ConvolutionShape shape_for(const KernelSetup& setup, Result result) {
  const Array& y = result == Result::y ? setup.outputs[0] : setup.inputs[2];
  return {y.dtype,
          setup.op.get<Convolution>(),
          setup.inputs[0].sizes,
          setup.inputs[1].sizes,
          y.sizes,
          result,
          result == Result::y && setup.inputs[2].present};
}

Stream::Routine library_routine(const KernelSetup& setup, const ConvolutionShape& shape) {
  const double work = static_cast<double>(product(shape.y)) * static_cast<double>(product(shape.weight));
  if (work == 0 || work < min_library_work * static_cast<double>(shape.y[1])) return {};
  return stream_of(setup).convolution(shape);
}

KernelSource convolution_source(const KernelSetup& setup, const ConvolutionShape& shape, int64_t items) {
  KernelSource source(setup, items);
  source.type("T", shape.dtype);
  declare_windows(source, shape.attributes, shape.x, shape.y, shape.weight[2], shape.weight[3]);
  source.numbers({{"ins", shape.x[1]}, {"outs", shape.y[1]}, {"group_ins", shape.weight[1]}});
  source.number("group_outs", shape.y[1] / shape.attributes.groups);
  source.text("T total = 0;");
  return source;
}

Launch prepare_conv(KernelSetup& setup) {
  const ConvolutionShape shape = shape_for(setup, Result::y);
  const Memory x = Memory::input(setup, 0), weight = Memory::input(setup, 1), y = Memory::output(setup);
  if (Stream::Routine routine = library_routine(setup, shape)) {
    Launch convolve = call_routine(std::move(routine), x, weight, y);
    if (!shape.accumulates) return convolve;
    const LoopNest spread{shape.y, {setup.outputs[0].strides, {0, 1, 0, 0}}};
    return in_sequence({strided_copy(setup, y, Memory::input(setup, 2), spread), std::move(convolve)});
  }
  KernelSource source = convolution_source(setup, shape, product(shape.y));
  source.buffer("x", x);
  source.buffer("weight", weight);
  source.buffer("y", y);
  if (shape.accumulates) source.buffer("bias", Memory::input(setup, 2));
  source.line(R"({}
  const Index out = plane % outs, first_plane = plane / outs * ins + out / group_outs * group_ins;
  {}
  for (Index c = 0; c < group_ins; ++c) {{
    const T pixel = x[((first_plane + c) * height + row) * width + column];
    total = fma(pixel, weight[((out * group_ins + c) * taps_h + i) * taps_w + j], total);
  }}
  y[item] = total{};)",
              item_is_window, for_each_tap, shape.accumulates ? " + bias[out]" : "");
  return source.finish();
}

Launch prepare_grad_input(KernelSetup& setup) {
  const ConvolutionShape shape = shape_for(setup, Result::x);
  const Memory weight = Memory::input(setup, 1), dout = Memory::input(setup, 2), dx = Memory::output(setup);
  if (Stream::Routine routine = library_routine(setup, shape))
    return call_routine(std::move(routine), weight, dout, dx);
  KernelSource source = convolution_source(setup, shape, product(shape.x));
  source.buffer("weight", weight);
  source.buffer("dout", dout);
  source.buffer("dx", dx);
  source.line(R"({}
  const Index image = plane / ins, c = plane % ins % group_ins, first_out = plane % ins / group_ins * group_outs;
  {}
  for (Index out = first_out; out < first_out + group_outs; ++out) {{
    const T slope = dout[((image * outs + out) * grid_h + p) * grid_w + q];
    total = fma(slope, weight[((out * group_ins + c) * taps_h + a) * taps_w + b], total);
  }}
  dx[item] = total;)",
              item_is_pixel, for_each_covering_window);
  return source.finish();
}

Launch prepare_grad_weight(KernelSetup& setup) {
  const ConvolutionShape shape = shape_for(setup, Result::weight);
  const Memory x = Memory::input(setup, 0), dout = Memory::input(setup, 2), dweight = Memory::output(setup);
  if (Stream::Routine routine = library_routine(setup, shape))
    return call_routine(std::move(routine), x, dout, dweight);
  const int64_t count = product(shape.weight),
                parts = std::max<int64_t>(std::min(shape.x[0], enough_weight_items / count), 1);
  const Memory totals = parts > 1 ? Memory::scratch(setup, shape.dtype, parts * count) : dweight;
  KernelSource source = convolution_source(setup, shape, parts * count);
  source.buffer("x", x);
  source.buffer("dout", dout);
  source.buffer("totals", totals);
  source.numbers({{"images", shape.x[0]}, {"parts", parts}});
  source.text(R"(const Index j = item % taps_w, i = item / taps_w % taps_h, filter = item / taps_w / taps_h;
  const Index out = filter / group_ins % outs, in = out / group_outs * group_ins + filter % group_ins;
  for (Index image = filter / group_ins / outs; image < images; image += parts) {
    T of_image = 0;
    for (Index p = 0, row = i * dilation_h - pad_h; p < grid_h && row < height; ++p, row += stride_h)
    for (Index q = 0, column = j * dilation_w - pad_w; q < grid_w && column < width; ++q, column += stride_w)
    if (row >= 0 && column >= 0) {
      const T slope = dout[((image * outs + out) * grid_h + p) * grid_w + q];
      of_image = fma(slope, x[((image * ins + in) * height + row) * width + column], of_image);
    }
    total += of_image;
  }
  totals[item] = total;)");
  if (parts == 1) return source.finish();
  return in_sequence({source.finish(), add_up_parts(setup, dweight, totals, parts, count)});
}

}  // namespace

void register_conv_kernels(const Registrar& kernels) {
  kernels.add("conv2d", Layout::row_major, computed_dtypes(floats), {prepare_conv, unless_nchw<Convolution>});
  kernels.add("conv2d_grad_input", Layout::row_major, computed_dtypes(floats), {prepare_grad_input});
  kernels.add("conv2d_grad_weight", Layout::row_major, computed_dtypes(floats), {prepare_grad_weight});
}

}  // namespace weft::detail::device
