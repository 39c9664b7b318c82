// A work item computes one element. Gradients gather from the windows that cover a pixel, and so need no atomics.
#include "weft/backends/device/kernels/kernels.h"
#include "weft/backends/device/kernels/windows.h"
#include "weft/backends/images.h"
#include "weft/ops/layers/pool_op.h"

namespace weft::detail::device {
namespace {

/// The body has the step's last input as `from`, and its result as `to`. It may use `accumulation`.
KernelSource pooling_source(const KernelSetup& setup, const char* item) {
  const auto& pooling = setup.op.get<Pooling>();
  const Array& x = setup.inputs[0];
  KernelSource source(setup, setup.outputs[0].count());
  source.type("T", x.dtype);
  source.buffer("from", Memory::input(setup, setup.inputs.size() - 1));
  source.buffer("to", Memory::output(setup));
  declare_windows(source, pooling, x.sizes, sizes_of(pooling.result(type_of(x)).shape), pooling.kernel_size[0],
                  pooling.kernel_size[1]);
  source.text(item);
  source.text("T total = 0, excess = 0;");
  return source;
}

/// Sets `winner` to where in x the window (p, q) is largest, or -1. The first of equals wins, and the last NaN.
void find_winner(KernelSource& source, const KernelSetup& setup) {
  source.buffer("x", Memory::input(setup, 0));
  source.text("Index winner = -1;");
  source.text(for_each_tap);
  source.text(R"({
    const Index at = (plane * height + row) * width + column;
    if (winner < 0 || x[winner] < x[at] || x[at] != x[at]) winner = at;
  })");
}

/// Sets `divisor` to the number of elements that the window (p, q) counts.
void find_divisor(KernelSource& source, const KernelSetup& setup) {
  source.number("counts_pad", setup.op.get<Pooling>().count_include_pad);
  source.text(R"(const Index top = p * stride_h - pad_h, start = q * stride_w - pad_w;
  const Index rows = min(top + taps_h, height + counts_pad * pad_h) - max(top, -counts_pad * pad_h);
  const Index columns = min(start + taps_w, width + counts_pad * pad_w) - max(start, -counts_pad * pad_w);
  const T divisor = (T)rows * columns;)");
}

/// Takes from the last input where x is largest.
Launch prepare_max(KernelSetup& setup) {
  KernelSource source = pooling_source(setup, item_is_window);
  find_winner(source, setup);
  source.line("to[item] = winner >= 0 ? from[winner] : {};", setup.inputs.size() == 1 ? "-INFINITY" : "0");
  return source.finish();
}

Launch prepare_mean(KernelSetup& setup) {
  KernelSource source = pooling_source(setup, item_is_window);
  source.line("{} {}", for_each_tap,
              accumulation(ScalarOp::add, setup.outputs[0].dtype, "from[(plane * height + row) * width + column]"));
  find_divisor(source, setup);
  source.text("to[item] = total / divisor;");
  return source.finish();
}

template <bool of_max>
Launch prepare_spread(KernelSetup& setup) {
  KernelSource source = pooling_source(setup, item_is_pixel);
  const std::string dout = "from[(plane * grid_h + p) * grid_w + q]";
  const std::string add = accumulation(ScalarOp::add, setup.outputs[0].dtype, of_max ? dout : dout + " / divisor");
  source.line("{} {{", for_each_covering_window);
  of_max ? find_winner(source, setup) : find_divisor(source, setup);
  source.text(of_max ? "if (winner == item) " + add : add);
  source.text("}");
  source.text("to[item] = total;");
  return source.finish();
}

}  // namespace

void register_pool_kernels(const Registrar& kernels) {
  const auto add = [&](const char* op, Launch (*prepare)(KernelSetup&)) {
    kernels.add(op, Layout::row_major, computed_dtypes(floats), {prepare, unless_nchw<Pooling>});
  };
  add("max_pool2d", prepare_max);
  add("max_pool2d_select", prepare_max);
  add("max_pool2d_grad", prepare_spread<true>);
  add("avg_pool2d", prepare_mean);
  add("avg_pool2d_grad", prepare_spread<false>);
}

}  // namespace weft::detail::device
