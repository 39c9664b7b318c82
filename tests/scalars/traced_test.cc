#include <Eigen/Geometry>

#include <weft/eigen.h>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

template <class T>
concept Branches = requires(T x) {
  static_cast<bool>(x < x);
}
|| requires(T x) { static_cast<bool>(x); };
static_assert(Branches<double> && !Branches<TracedScalar>);

template <class T>
std::vector<T> library_functions(const T& x, const T& y) {
  using namespace std;
  T total = 1;
  total += x;
  total *= y;
  total -= 2;
  total /= x;
  return {total,
          -x,
          abs(y),
          fabs(y),
          sqrt(x),
          cbrt(y),
          exp(x),
          exp2(x),
          expm1(x),
          log(x),
          log2(x),
          log10(x),
          log1p(x),
          sin(x),
          cos(x),
          tan(x),
          asin(x),
          acos(x),
          atan(x),
          atan2(y, x),
          sinh(x),
          cosh(x),
          tanh(x),
          asinh(x),
          erf(x),
          floor(y),
          ceil(y),
          round(y),
          round(x),
          pow(x, y),
          pow(y, 2),
          hypot(x, y),
          fmin(x, y),
          fmax(x, y),
          fma(x, y, x),
          T(3.0),
          where(x > y && !(x == 1.0), sqrt(x), sqrt(-x)),
          where(x <= y || isnan(y) || !isfinite(x), T(0.1), T(0.7))};
}

template <class T>
Eigen::Matrix<T, 3, 1> with_matrices(const T* numbers) {
  const Eigen::Map<const Eigen::Matrix<T, 3, 1>> v(numbers);
  const Eigen::Quaternion<T> turn(T(0.5), v[0], v[1], v[2]);
  const Eigen::Matrix<T, 3, 3> m = v * v.transpose() + Eigen::Matrix3d::Identity().cast<T>() * 2.0;
  return turn * (m.inverse() * v.cross(Eigen::Vector3d(1, 2, 3).cast<T>())) / v.norm() * m.determinant();
}

}  // namespace

TEST_CASE("traced code gives what it gives on doubles, also where all is constant") {
  const Value v = Graph().input("v", f64, {2});
  const std::vector<TracedScalar> x = scalars_of(v);
  const Tensor expected = doubles(library_functions(0.5, -2.5));
  check_close(compile({v}, {vector_of(library_functions(x[0], x[1]))})(doubles({0.5, -2.5}))[0], expected, 1e-14);
  Values constants;
  for (const TracedScalar& known : library_functions<TracedScalar>(0.5, -2.5)) constants.push_back(known.value(v));
  check_close(evaluate(stack(constants)), expected, 1e-14);
  check_mentions(error_of([] { vector_of(std::array{TracedScalar(1)}); }), {"vector_of", "graph"});
  check_mentions(error_of([&] { static_cast<void>(TracedScalar(v)); }), {"one float", "f64[2]"});
}

TEST_CASE("Eigen's fixed-size matrices hold traced scalars, which can be differentiated") {
  const auto traced = [](const Value& v) {
    const Eigen::Matrix<TracedScalar, 3, 1> y = with_matrices(scalars_of(v).data());
    return vector_of({y.data(), 3});
  };
  const Tensor point = doubles({0.3, -0.6, 0.2});
  check_close(evaluate(traced(Graph().constant(point))), from_eigen(with_matrices(point.data<double>().data())), 1e-14);
  CHECK(gradcheck(traced, {point}, {.order = 2}));
}
