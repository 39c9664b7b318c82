// What becomes of numbers, sizes, bounds and small integers.
#include <cmath>

#include "precision.h"

using namespace weft;
using namespace weft::testing;

namespace {

TEST_CASE("a number or a size is not rounded to a 16-bit float") {
  Expectations e;
  const Value h = e.input({0.125, 0}, f16), many = e.input(std::vector<double>(70000, 0.5), f16);
  CHECK((h * 65536).dtype() == f16);
  e.add(h * 65536, {8192, 0});
  e.add(h * -1e9, {-INFINITY, 0});
  e.add(h * 4096 / 100000, {0.00512, 0}, 1e-3);
  e.add(70000 - (h + 8192), {61808, 61808}, 1e-3);
  e.add(h < 1e-9, {0, 1});
  e.add(1 / h > 100000, {0, 1});
  e.add(grad(h / 100000 * 50000, h), {0.5, 0.5}, 1e-3);
  e.add(sum(many) / many.dim(0), {0.5}, 1e-3);
  e.add(mean(many), {0.5});
  e.add(e.input({256}, bf16) - 257, {-1});
  e.check();

  const Value named = Graph().input("h", f16, {"n"});
  const Tensor halves = Tensor::full(f16, {70000}, 0.5);
  check_close(compile({named}, {sum(named) / named.dim(0)})(halves)[0], Tensor::full(f16, {}, 0.5), 1e-3);
}

TEST_CASE("a choice between numbers keeps their digits") {
  Expectations e;
  const Value wide = e.input({1, -1}, f64), h = e.input({0.125, 0}, f16), w = where(wide > 0, 0.1, 0.2);
  CHECK(w.dtype() == f32);
  e.add(w, {0.1F, 0.2F}, 0);
  e.add(cast(w, f64), {0.1, 0.2}, 0);
  e.add(w * wide, {0.1, -0.2}, 0);
  e.add(wide * sqrt(0.3 + w), {std::sqrt(0.4), -std::sqrt(0.5)}, 1e-15);
  e.add(cast(where(wide < 0, w, 0.7), f64), {0.7, 0.2}, 0);
  e.add(h * where(wide > 0, 65536.0, -1e9), {8192, 0});
  e.add(grad(w * wide, w), {1, -1});
  // A float32 that was asked for, or that data went into, is one.
  e.add(cast(cast(w, f32), f64), {0.1F, 0.2F}, 0);
  e.add(cast(w * e.input({1, 1}), f64), {0.1F, 0.2F}, 0);
  e.check();
  check_mentions(error_of([&] { cast(w, f32) * wide; }), {"dtypes differ"});
}

TEST_CASE("clip takes the upper of crossed bounds, and passes on a bound of NaN") {
  Expectations e;
  const Value x = e.input({0, 1.5, 3});
  e.add(clip(x, 2, 1), {1, 1, 1});
  e.add(grad(clip(x, 2, 1), x), {0, 0, 0});
  e.add(clip(e.input({0, 3}, i32), 2, 1), {1, 1});
  e.add(clip(x, NAN, 1), {NAN, NAN, NAN});
  e.add(clip(x, 0, NAN), {NAN, NAN, NAN});
  e.check();
}

TEST_CASE("a pixel that has no share in bilinear resizing spreads nothing") {
  Expectations e;
  const Value image = reshape(e.input({1, NAN, INFINITY, 4}), {1, 1, 2, 2});
  e.add(interpolate(image, {2, 2}, {Interpolation::bilinear}), {1, NAN, INFINITY, 4});
  e.add(interpolate(image, {2, 3}, {Interpolation::bilinear, true}), {1, NAN, NAN, INFINITY, INFINITY, 4});
  e.check();
}

TEST_CASE("sums and products of bools and small integers are int64") {
  Expectations e;
  const Value x = e.input({1, -1, 2}), bytes = e.input(std::vector<double>(5000, 1), u8);
  e.add(sum(x > 0), {2});
  e.add(cumsum(x > 0, 0), {1, 1, 2});
  e.add(sum(bytes), {5000});
  e.add(prod(e.input({-300, 300}, i16)), {-90000});
  e.add(cumsum(e.input({100, 100}, i8), 0), {100, 200});
  e.check();
  CHECK(sum(bytes).dtype() == i64);
  CHECK(sum(cast(x, i32)).dtype() == i32);
}

TEST_CASE("random integers are uniform over a huge range") {
  constexpr int64_t third = int64_t{1} << 61;
  const Rng rng(1);
  Expectations e;
  for (const Value& drawn : {random_integers(e.graph, rng, {20000}, -third, 2 * third),
                             e.graph.constant(rng.integers({20000}, -third, 2 * third))}) {
    e.add(mean(cast(drawn < 0, f32)), {1.0 / 3}, 0.04);
    e.add(mean(cast(drawn >= third, f32)), {1.0 / 3}, 0.04);
  }
  e.check();
}

TEST_CASE("no derivative of any order reaches batch norm's running statistics") {
  Expectations e;
  const Value x = e.input({1, 2}), centre = e.input({0.5}), variance = e.input({2});
  const Value y = batch_norm(reshape(x, {2, 1}), {}, {}, centre, variance, {.training = false}).y;
  const Value dx = grad(square(y), x);
  e.add(grad(dx, variance), {0});
  e.add(grad(dx, centre), {0});
  e.check();
}

TEST_CASE("an empty bound of a slice is open") {
  Expectations e;
  const Value x = e.input({0, 1, 2});
  e.add(slice(x, 1, {}), {1, 2});
  e.add(slice(x, {}, 2), {0, 1});
  e.add(slice(x, 1, {}, {.step = -1}), {1, 0});
  e.add(slice(x, {}, {}, {.step = -1}), {2, 1, 0});
  e.check();
}

}  // namespace
