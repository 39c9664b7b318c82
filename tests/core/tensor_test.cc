#include "testing.h"
#include "weft/ops/rules.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("expressions of named sizes are equal when their values always are") {
  const Dim n = "n", m = "m";
  CHECK(n * m == m * n);
  CHECK((n + 1) * (n - 1) == n * n - 1);
  CHECK(4 * n * m / (2 * n) == 2 * m);
  CHECK((n - n).value() == 0);
  CHECK(n.may_equal(m));
  CHECK_FALSE(n.may_equal(n + 1));
  CHECK(detail::evaluate(max(n / 2, m) + min(n, 3), {{"n", 9}, {"m", 2}}) == 7);
  check_mentions(error_of([&] { n.value(); }), {"n"});
}

TEST_CASE("a tensor of each dtype holds and converts its values") {
  for (const DType dtype : {boolean, i8, u8, i16, i32, i64, f16, bf16, f32, f64, c64, c128}) {
    CAPTURE(to_string(dtype));
    Tensor tensor(dtype, {2, 2});
    tensor.set(2, 1);
    CHECK(parse_dtype(to_string(dtype)) == dtype);
    CHECK(std::ssize(tensor.bytes()) == 4 * size_of(dtype));
    CHECK(tensor.to_vector<std::complex<double>>() == std::vector<std::complex<double>>{0, 0, 1, 0});
  }
}

TEST_CASE("a reshaped tensor shares its memory, and a clone does not") {
  Tensor tensor = Tensor::from<float>({1, 2, 3, 4});
  const Tensor square = tensor.reshaped({2, 2}), clone = tensor.clone();
  tensor.set(0, 9);
  CHECK(square.data<float>()[0] == 9);
  CHECK(clone.data<float>()[0] == 1);
}

TEST_CASE("misuse of a tensor is an error") {
  const Tensor tensor(f32, {2, 3});
  check_mentions(error_of([&] { tensor.data<double>(); }), {"64"});
  check_mentions(error_of([&] { tensor.item<float>(); }), {"[2, 3]"});
  check_mentions(error_of([&] { tensor.at(6); }), {"6"});
  check_mentions(error_of([&] { tensor.reshaped({4}); }), {"[4]"});
  check_mentions(error_of([] { Tensor(f32, {-1}); }), {"-1"});
  CHECK_THROWS_AS(Tensor(f32, {int64_t{1} << 40, int64_t{1} << 40}), Error);
}
