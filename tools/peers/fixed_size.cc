// The peers of three of weft-bench's scalar models: Ceres' Jets, and Eigen's fixed-size matrices. It prints what
// dynamics.py does.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include <Eigen/Core>
#include <ceres/jet.h>

#include "../bench/reprojection.h"

namespace {

/// Fills a matrix as a row-major tensor would be.
template <class Matrix>
Matrix wave(double scale, double offset = 0) {
  return Matrix::NullaryExpr([=](Eigen::Index i, Eigen::Index j) {
    return static_cast<typename Matrix::Scalar>(
        offset + scale * std::sin(1.0 + static_cast<double>(i * Matrix::ColsAtCompileTime + j)));
  });
}

/// Makes the compiler take the object for read and changed.
void touch(auto& object) { asm volatile("" : : "r"(&object) : "memory"); }

template <class Results>
void report(const char* name, Results& results, const auto& call) {
  constexpr int calls = 200'000;
  std::vector<double> times;
  for (int round = 0; round < 9; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < calls; ++k) {
      call();
      touch(results);
    }
    times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() /
                    calls);
  }
  std::ranges::sort(times);
  double checksum = 0, place = 0;
  for (const double result : results) checksum += result * std::cos(place++);
  std::printf("%s %.3f %.12g\n", name, times[times.size() / 2], checksum);
}

void time_reprojection() {
  using Jet = ceres::Jet<double, 12>;
  auto camera = wave<Eigen::Vector<double, 9>>(0.5, 0.2);
  auto point = wave<Eigen::Vector3d>(1, 3);
  std::array<double, 26> results{};
  report("reprojection", results, [&] {
    touch(camera);
    touch(point);
    std::array<Jet, 12> x;
    for (int i = 0; i < 12; ++i) x[i] = Jet(i < 9 ? camera[i] : point[i - 9], i);
    std::array<Jet, 2> residual;
    weft::bench::Reprojection{0.3, -0.2}(x.data(), &x[9], residual.data());
    for (int r = 0; r < 2; ++r) {
      results[r] = residual[r].a;
      for (int i = 0; i < 12; ++i) results[i < 9 ? 2 + 9 * r + i : 11 + 3 * r + i] = residual[r].v[i];
    }
  });
}

template <int in, int out>
struct Layer {
  Eigen::Matrix<float, out, in> weight = wave<decltype(weight)>(0.3);
  Eigen::Vector<float, out> bias = wave<decltype(bias)>(0.1);

  Eigen::Vector<float, out> operator()(const Eigen::Vector<float, in>& x) const { return weight * x + bias; }
};

template <int in, int width, int out>
void time_row(const char* name) {
  struct {
    Eigen::Vector<float, in> x = wave<Eigen::Vector<float, in>>(1);
    Layer<in, width> first;
    Layer<width, width> second;
    Layer<width, out> last;
  } net;
  Eigen::Vector<float, out> y;
  report(name, y, [&] {
    touch(net);
    y = net.last(net.second(net.first(net.x).array().tanh()).array().tanh());
  });
}

}  // namespace

int main() {
  time_reprojection();
  time_row<16, 64, 4>("row64");
  time_row<4, 8, 1>("row8");
}
