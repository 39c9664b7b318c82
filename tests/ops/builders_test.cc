// The conformance cases reach ops by their names. These reach them as a user does, so that no argument goes astray.
#include <numbers>

#include "testing.h"
#include "weft/ops/builtin.h"

using namespace weft;
using namespace weft::testing;

namespace {

void check_gives(const Value& got, const std::vector<double>& expected, Location where = {}) {
  check_close(evaluate(reshape(cast(got, f64), {-1})), doubles(expected), 1e-12, where);
}

}  // namespace

TEST_CASE("the builders of elementwise ops") {
  const Value x = Graph().constant(doubles({1, 2, 4})), half = x[0] / 2;
  check_gives(add(multiply(x, 2), divide(8, x)), {10, 8, 10});
  check_gives(concat({not_equal(x, 2), less(x, 2), less_equal(x, 2)}), {1, 0, 1, 1, 0, 0, 1, 1, 0});
  check_gives(concat({greater(x, 2), greater_equal(x, 2), logical_not(x > 2)}), {0, 0, 1, 0, 1, 1, 1, 1, 0});
  check_gives(concat({logical_and(x > 1, x < 4), logical_or(2 > x, x > 2)}), {0, 1, 0, 1, 0, 1});
  check_gives(imag(complex(-x, x)), {1, 2, 4});
  check_gives(stack({acosh(x[1]), atanh(half), erfc(half)}), {std::acosh(2), std::atanh(0.5), std::erfc(0.5)});
  check_gives(erf(erfinv(half)), {0.5});
  check_gives(log_ndtr(-half), {std::log(std::erfc(0.5 / std::numbers::sqrt2) / 2)});
  check_gives(lgamma(x), {0, 0, std::log(6)});
  check_gives(digamma(x) + std::numbers::egamma, {0, 1, 11.0 / 6});
  check_gives(polygamma(1, half), {std::numbers::pi * std::numbers::pi / 2});
  check_gives(xlogy(x, half), {std::log(0.5), std::log(0.25), std::log(0.0625)});
  check_gives(sum_to(x, {1}), {7});
  check_gives(rms_norm(-x[range(1, 2)], {}, {.epsilon = 12}), {-0.5});
  check_gives(fixed_point([&](const Value& y) { return 0 * y + half; }, half), {0.5});
  check_gives(vector_of(scalars_of(x)), {1, 2, 4});
  check_gives(l1_loss(x, -x), {14.0 / 3});
}

TEST_CASE("the builders of ops that index, order and accumulate") {
  const Graph graph;
  const Value x = graph.constant(doubles({3, 1, 2})), ids = graph.constant(Tensor::from<int64_t>({1, 1, 0}));
  check_gives(index_max(x, ids, -x + 3), {3, 2, 2});
  check_gives(dynamic_slice(x, ids[0], 0, 2), {1, 2});
  check_gives(sort(x).values, {1, 2, 3});
  check_gives(topk(x, 2).indices, {0, 2});
  check_gives(searchsorted(doubles({1, 2}), x), {2, 0, 1});
  check_gives(cumprod(x, 0), {3, 3, 6});
  check_gives(exp(logcumsumexp(log(x), 0)), {3, 4, 6});
  check_gives(roll(x, {1}, {0}), {2, 3, 1});
  check_gives(cross(x, doubles({1, 0, 0})), {0, 2, -1});
  check_gives(split(x, {1, 2})[1], {1, 2});
}

TEST_CASE("the builders of ops on matrices and signals") {
  const Value a = Graph().constant(doubles({1, 2, 0, 4}, {2, 2})), x = flatten(a);
  check_gives(triu(a, 1), {0, 2, 0, 0});
  check_gives(diagonal(a), {1, 4});
  check_gives(einsum("ij,kj->ik", {a, a}), {5, 8, 8, 16});
  check_gives(inverse(a), {1, -0.5, 0, 0.25});
  check_gives(stack({logdet(a), slogdet(-a).log, slogdet(flip(a, {0})).sign}), {std::log(4), std::log(4), -1});
  check_gives(matrix_exp(triu(a, 1)), {1, 2, 0, 1});
  check_gives(imag(fft(x)), {0, 2, 0, -2});
  check_gives(imag(ifft(x)), {0, -0.5, 0, 0.5});
  check_gives(irfft(rfft(x), 4), {1, 2, 0, 4});
}

TEST_CASE("the builders of layers") {
  const Graph graph;
  const Value volume = reshape(arange(graph, 8, f64), {1, 1, 2, 2, 2}), image = volume[0][{range(), range(0, 1)}];
  const Value line = flatten(image, 2), weight = 2 * ones(graph, {1, 1, 1, 1, 1}, f64);
  check_gives(conv1d(line, doubles({1, -1}, {1, 1, 2})), {-1, -1, -1});
  check_gives(adaptive_avg_pool2d(image, {2, 1}), {0.5, 2.5});
  check_gives(grid_sample(image, doubles({0.5, 0}, {1, 1, 1, 2})), {2});
  check_gives(conv3d(volume, weight, {}, {.stride = {1, 2, 2}}), {0, 8});
  check_gives(conv3d_transpose(volume, weight), {0, 2, 4, 6, 8, 10, 12, 14});
  check_gives(max_pool3d(volume, {2, 2, 1}), {6, 7});
  check_gives(avg_pool3d(volume, 2), {3.5});
  // Of the four paths of two steps, three spell the one label.
  const Value log_probs = full(graph, {2, 1, 2}, std::log(0.5), f64), targets = ones(graph, {1, 1}, i64);
  check_gives(ctc_loss(log_probs, targets, 2 * targets[0], targets[0]), {-std::log(0.75)});
}

TEST_CASE("what those who write ops ask of types") {
  CHECK((is_integer(u8) && !is_integer(f16) && is_complex(c64) && !is_complex(f64) && is_half(bf16) && !is_half(f32)));
  CHECK(std::string(short_name(bf16)) == "bf16");
  CHECK(apply_to_operands(detail::builtin_ops().all().at("subtract"), {1, zeros(Graph(), {}, f64)}).dtype() == f64);
  CHECK(dtype_of<double>() == f64);
  const Shape named{"n", 2};
  CHECK((is_constant(Shape{3, 2}) && !is_constant(named)));
  CHECK((may_equal(named, Shape{3, 2}) && !may_equal(named, Shape{3, 3})));
  CHECK(normalize_axis(-1, TensorType{f32, named}) == 1);
  const Parameter shared(Tensor(f32, {}));
  CHECK(distinct_parameters({{shared}, {shared}}).size() == 1);
}
