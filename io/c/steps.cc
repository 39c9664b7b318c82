// The steps that are no nests, as plain loops.

#include "weft/io/c/steps.h"

#include "weft/backends/cpu/kernels/along_axis.h"
#include "weft/backends/loops/c_text.h"
#include "weft/ops/create/random_op.h"
#include "weft/ops/index/order_op.h"
#include "weft/ops/layers/conv_op.h"
#include "weft/ops/layers/pool_op.h"
#include "weft/ops/reduce/cumulative_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail::c {
namespace {

std::string type_of_result(const StepText& step) { return type_name(step.setup.outputs[0].dtype); }

void clear_result(const StepText& step) {
  step.source.line("for (long i = 0; i < {}; ++i) y0[i] = 0;", step.setup.outputs[0].count());
}

/// The index of an element of an array of four axes.
std::string at(const Array& array, const std::array<std::string_view, 4>& places) {
  std::vector<std::string> parts(4);
  for (size_t axis = 0; axis < 4; ++axis) parts[axis] = message("{} * {}", array.strides[axis], places[axis]);
  return join(parts, " + ");
}

/// Opens a block for each channel `c` of each window (p, q) of each image `n`.
void open_windows(Source& out, const Sizes& grid) {
  out.line("for (long n = 0; n < {}; ++n) for (long p = 0; p < {}; ++p)", grid[0], grid[2]);
  out.line("for (long q = 0; q < {}; ++q) for (long c = 0; c < {}; ++c) {{", grid[3], grid[1]);
}

/// Opens a block for each tap (i, j) of that window which lies on a pixel (row, column).
template <class Attributes>
void open_taps(Source& out, const Attributes& op, const Sizes& image, int64_t height, int64_t width) {
  out.line("for (long i = 0; i < {}; ++i) for (long j = 0; j < {}; ++j) {{", height, width);
  out.line("const long row = {} * p + {} * i - {}, column = {} * q + {} * j - {};", op.stride[0], op.dilation[0],
           op.padding[0], op.stride[1], op.dilation[1], op.padding[1]);
  out.line("if (row < 0 || row >= {} || column < 0 || column >= {}) continue;", image[2], image[3]);
}

/// `result` is the position of what it computes among x, the weight and y.
template <size_t result>
void write_convolution(const StepText& step) {
  const auto& [out, workspace, setup] = step;
  const auto& conv = setup.op.get<Convolution>();
  const Array &x = result == 0 ? setup.outputs[0] : setup.inputs[0],
              &weight = result == 1 ? setup.outputs[0] : setup.inputs[1],
              &y = result == 2 ? setup.outputs[0] : setup.inputs[2];
  const std::array elements{at(x, {"n", "(first + k)", "row", "column"}), at(weight, {"c", "k", "i", "j"}),
                            at(y, {"n", "c", "p", "q"})};
  const size_t first = result == 0 ? 1 : 0, second = result == 2 ? 1 : 2;
  clear_result(step);
  if (y.count() == 0) return;
  open_windows(out, y.sizes);
  out.line("const long first = c / {} * {};", y.sizes[1] / conv.groups, weight.sizes[1]);
  open_taps(out, conv, x.sizes, weight.sizes[2], weight.sizes[3]);
  out.line("for (long k = 0; k < {}; ++k) {{", weight.sizes[1]);
  out.line("y0[{}] += x{}[{}] * x{}[{}];", elements[result], first, elements[first], second, elements[second]);
  out.close(2);
  if (result == 2 && setup.inputs[2].present) out.line("y0[{}] += x2[c];", elements[2]);
  out.close();
}

template <bool is_max, bool is_gradient>
void write_pooling(const StepText& step) {
  Source& out = step.source;
  const KernelSetup& setup = step.setup;
  const auto& pooling = setup.op.get<Pooling>();
  const Array &image = is_gradient ? setup.outputs[0] : setup.inputs[0],
              &grid = is_gradient ? setup.inputs[1] : setup.outputs[0];
  const std::string pixel = at(image, {"n", "c", "row", "column"}), window = at(grid, {"n", "c", "p", "q"});
  const auto each_tap = [&](const std::string& statement) {
    open_taps(out, pooling, image.sizes, pooling.kernel_size[0], pooling.kernel_size[1]);
    out.line("{}\n}}", statement);
  };
  clear_result(step);
  open_windows(out, grid.sizes);
  if (is_max) {
    out.line("long best = -1;");
    each_tap(message("const long at = {};\nif (best < 0 || x0[best] < x0[at] || x0[at] != x0[at]) best = at;", pixel));
    is_gradient ? out.line("if (best >= 0) y0[best] += x1[{}];", window)
                : out.line("y0[{}] = best >= 0 ? x{}[best] : {};", window, setup.inputs.size() - 1,
                           setup.inputs.size() == 1 ? "-INFINITY" : "0");
    return out.close();
  }
  for (const auto& [k, name, place] : {std::tuple(0, "rows", "p"), std::tuple(1, "columns", "q")}) {
    const int64_t margin = pooling.count_include_pad ? pooling.padding[k] : 0;
    out.line("long {0} = 0;\nfor (long i = {1} * {2} - {3}, end = i + {4}; i < end; ++i) {0} += i >= {5} && i < {6};",
             name, pooling.stride[k], place, pooling.padding[k], pooling.kernel_size[k], -margin,
             image.sizes[2 + k] + margin);
  }
  each_tap(is_gradient ? message("y0[{}] += x1[{}] / (rows * columns);", pixel, window)
                       : message("y0[{}] += x0[{}];", window, pixel));
  if (!is_gradient) out.line("y0[{}] /= rows * columns;", window);
  out.close();
}

/// Opens a block for each walk along an axis, whose elements are at `first + i * inner`.
cpu::AlongAxis open_walks(const StepText& step, int64_t axis) {
  const cpu::AlongAxis along(step.setup.inputs[0], axis);
  step.source.line("for (long walk = 0; walk < {}; ++walk) {{", along.outer * along.inner);
  step.source.line("const long inner = {}, first = walk / inner * {} + walk % inner;", along.inner,
                   along.length * along.inner);
  return along;
}

template <char comparison>
void write_extreme(const StepText& step) {
  const cpu::AlongAxis along = open_walks(step, step.setup.op.get<ArgExtreme>().axis);
  step.source.line(R"({0} record = x0[first];
    y0[walk] = 0;
    for (long i = 1; i < {1} && record == record; ++i) {{
      const {0} value = x0[first + i * inner];
      if (value {2} record || value != value) record = value, y0[walk] = i;
    }}
  }})",
                   type_name(step.setup.inputs[0].dtype), along.length, std::string(1, comparison));
}

void write_cumsum(const StepText& step) {
  const DType dtype = step.setup.outputs[0].dtype == f32 ? f64 : step.setup.outputs[0].dtype;
  const cpu::AlongAxis along = open_walks(step, step.setup.op.get<Cumsum>().axis);
  step.source.line("{} total = y0[first] = x0[first];", type_name(dtype));
  step.source.line("for (long i = 1, at = first + inner; i < {}; ++i, at += inner) {{", along.length);
  if (step.setup.inputs[1].present)
    step.source.line("total = {};", expression(ScalarOp::multiply, dtype, {"x1[at]", "total"}));
  step.source.line("y0[at] = total = {};", expression(ScalarOp::add, dtype, {"total", "x0[at]"}));
  step.source.close(2);
}

/// By insertion.
void write_argsort(const StepText& step) {
  const auto& [axis, descending, k] = step.setup.op.get<Argsort>();
  const cpu::AlongAxis along = open_walks(step, axis);
  step.source.line(R"(i64* best = y0 + walk / inner * {1} * inner + walk % inner;
for (long i = 0; i < {2}; ++i) {{
long at = i < {1} ? i : {1};
for (; at > 0; --at) {{
const {0} {3} = x0[first + i * inner], {4} = x0[first + best[(at - 1) * inner] * inner];
if (!(a < b || (a == a && b != b))) break;
if (at < {1}) best[at * inner] = best[(at - 1) * inner];
}}
if (at < {1}) best[at * inner] = i;
}}
}})",
                   type_name(step.setup.inputs[0].dtype), k, along.length, descending ? "b" : "a",
                   descending ? "a" : "b");
}

void write_iota(const StepText& step) {
  step.source.line("for (long i = 0; i < {}; ++i) y0[i] = i;", step.setup.outputs[0].count());
}

/// `statement` sets `y[i]` from `word`.
void write_draws(const StepText& step, std::string_view statement) {
  const int64_t generators = step.setup.inputs[0].count() / 2;
  step.source.line(R"(for (long g = 0; g < {0}; ++g) {{
    const u64 seed = hash_combine(hash_combine(x0[2 * g], x0[2 * g + 1]), {1});
    {2}* y = y0 + g * {3};
    for (long i = 0; i < {3}; ++i) {{
      const u64 word = random_word(seed, i);
      {4}
    }}
  }})",
                   generators, step.setup.op.get<RandomDraw>().stream, type_of_result(step),
                   step.setup.outputs[0].count() / generators, statement);
}

void write_uniform(const StepText& step) {
  write_draws(step, step.setup.outputs[0].dtype == f32 ? "y[i] = (f32)(i32)(word >> 40) * 0x1p-24f;"
                                                       : "y[i] = (f64)(i64)(word >> 11) * 0x1p-53;");
}

void write_bits(const StepText& step) { write_draws(step, "y[i] = word >> 1;"); }

void write_permutation(const StepText& step) {
  write_draws(step, "const long other = word % (u64)(i + 1);\ny[i] = i;\ny[i] = y[other];\ny[other] = i;");
}

// These work in float64, on the n x n matrix a and the n x m matrix b, which they leave the result in.
constexpr const char* elimination = R"(for (long k = 0; k < n; ++k) {{
  long pivot = k;
  for (long i = k + 1; i < n; ++i) if (fabs(a[i * n + k]) > fabs(a[pivot * n + k])) pivot = i;
  if (a[pivot * n + k] == 0) return {};
  for (long j = 0; j < n + m; ++j) {{
    f64 *top = j < n ? &a[k * n + j] : &b[k * m + j - n], *other = top + (pivot - k) * (j < n ? n : m), held = *top;
    *top = *other;
    *other = held;
  }}
  for (long i = k + 1; i < n; ++i) {{
    const f64 factor = a[i * n + k] / a[k * n + k];
    for (long j = k + 1; j < n; ++j) a[i * n + j] -= factor * a[k * n + j];
    for (long j = 0; j < m; ++j) b[i * m + j] -= factor * b[k * m + j];
  }}
}})";
constexpr const char* substitution = R"(for (long {}) for (long j = 0; j < m; ++j) {{
  for (long {}; ++k) b[i * m + j] -= a[i * n + k] * b[k * m + j];
  b[i * m + j] /= a[i * n + i];
}})";
constexpr const char* cholesky_factor = R"(for (long j = 0; j < n; ++j) for (long i = 0; i < n; ++i) {{
  f64 rest = 0.5 * a[i * n + j] + 0.5 * a[j * n + i];
  for (long k = 0; k < j; ++k) rest -= b[i * n + k] * b[j * n + k];
  if (i == j && !(rest > 0)) return {};
  b[i * n + j] = i < j ? 0 : i == j ? sqrt(rest) : rest / b[j * n + j];
}})";

void write_factorization(const StepText& step) {
  const auto& [out, workspace, setup] = step;
  const Array& y = setup.outputs[0];
  const int64_t rank = std::ssize(y.sizes), n = y.sizes[rank - 2], m = y.sizes.back();
  const auto each_element = [&](const Array& array, const std::string& pattern) {
    Strides strides = broadcast_strides(array.sizes, array.strides, rank);
    const std::string in_matrix = message(" + {} * i + {} * j", strides[rank - 2], strides[rank - 1]);
    strides.resize(rank - 2);
    step.source.line("for (long i = 0; i < n; ++i) for (long j = 0; j < {}; ++j) {};", array.sizes.back(),
                     message(pattern, index_text(strides) + in_matrix));
  };
  out.line("const long n = {}, m = {};", n, m);
  out.line("f64 *a = {}, *b = a + n * n;", Workspace::pointer(f64, workspace.reserve(f64, n * (n + m))));
  const int loops = out.open_loops(y.sizes, axis_range(0, rank - 2));
  each_element(setup.inputs[0], "a[i * n + j] = x0[{}]");
  if (setup.inputs.size() == 1) {
    out.line(cholesky_factor, int{numerical_failure});
  } else {
    const auto* triangle = setup.op.get_if<TriangularSolveOptions>();
    each_element(setup.inputs[1], "b[i * m + j] = x1[{}]");
    if (triangle == nullptr) out.line(elimination, int{numerical_failure});
    triangle == nullptr || triangle->upper ? out.line(substitution, "i = n - 1; i >= 0; --i", "k = i + 1; k < n")
                                           : out.line(substitution, "i = 0; i < n; ++i", "k = 0; k < i");
  }
  each_element(y, "y0[{}] = b[i * m + j]");
  out.close(loops);
}

}  // namespace

const std::map<std::string, void (*)(const StepText&), std::less<>>& step_writers() {
  static const std::map<std::string, void (*)(const StepText&), std::less<>> writers{
      {"conv2d", write_convolution<2>},
      {"conv2d_grad_input", write_convolution<0>},
      {"conv2d_grad_weight", write_convolution<1>},
      {"max_pool2d", write_pooling<true, false>},
      {"max_pool2d_select", write_pooling<true, false>},
      {"max_pool2d_grad", write_pooling<true, true>},
      {"avg_pool2d", write_pooling<false, false>},
      {"avg_pool2d_grad", write_pooling<false, true>},
      {"argmax", write_extreme<'>'>},
      {"argmin", write_extreme<'<'>},
      {"argsort", write_argsort},
      {"cumsum", write_cumsum},
      {"iota", write_iota},
      {"random_uniform", write_uniform},
      {"random_bits", write_bits},
      {"random_permutation", write_permutation},
      {"solve", write_factorization},
      {"triangular_solve", write_factorization},
      {"cholesky", write_factorization}};
  return writers;
}

}  // namespace weft::detail::c
