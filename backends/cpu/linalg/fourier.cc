#include <bit>
#include <numbers>

#include <unsupported/Eigen/FFT>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/kernels/along_axis.h"
#include "weft/backends/cpu/parallel.h"
#include "weft/ops/linalg/fourier_op.h"

namespace weft::detail::cpu {
namespace {

using Complex = std::complex<double>;

/// Eigen's transform takes time in proportion to the length's largest prime factor. If that is large, Bluestein's
/// algorithm makes a convolution of it, whose length is a power of 2.
class Transform {
 public:
  explicit Transform(int64_t length) : x(length), spectrum_(length) {
    int64_t rest = length;
    for (int64_t factor = 2; factor < 32; rest % factor == 0 ? rest /= factor : ++factor) {
    }
    if (rest == 1) return;
    const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length));
    x.resize(size);
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
      chirp_.push_back(std::polar(1.0, -std::numbers::pi * static_cast<double>(square) / static_cast<double>(length)));
      x[k] = x[(size - k) % size] = std::conj(chirp_.back());
    }
    fft_.fwd(filter_, x);
  }

  /// Of the first elements of x.
  const std::vector<Complex>& operator()() {
    if (x.size() == 1) return x;
    for (size_t k = 0; !chirp_.empty() && k < x.size(); ++k) x[k] = k < chirp_.size() ? x[k] * chirp_[k] : 0;
    fft_.fwd(spectrum_, x);
    if (chirp_.empty()) return spectrum_;
    for (size_t k = 0; k < x.size(); ++k) spectrum_[k] *= filter_[k];
    fft_.inv(x, spectrum_);
    for (size_t k = 0; k < chirp_.size(); ++k) x[k] *= chirp_[k];
    return x;
  }

  std::vector<Complex> x;

 private:
  Eigen::FFT<double> fft_;
  std::vector<Complex> spectrum_, chirp_, filter_;
};

template <class T>
Launch prepare(KernelSetup& setup) {
  const AlongAxis along(setup.inputs[0], setup.op.get<Fft>().axis);
  const Team team(setup.threads, 50 * static_cast<double>(setup.inputs[0].count()), along.outer * along.inner);
  return [=, transforms = std::make_shared<std::vector<Transform>>(team.tasks(), Transform(along.length))](
             const KernelCall& call) {
    team.run([&](int task) {
      Transform& transform = (*transforms)[task];
      for (auto [walk, end] = team.share(task, along.outer * along.inner); walk < end; ++walk) {
        const int64_t first = walk / along.inner * along.length * along.inner + walk % along.inner;
        for (int64_t i = 0; i < along.length; ++i) transform.x[i] = call.input<T>(0)[first + i * along.inner];
        const std::vector<Complex>& y = transform();
        for (int64_t i = 0; i < along.length; ++i) call.output<T>()[first + i * along.inner] = T(y[i]);
      }
    });
  };
}

}  // namespace

void register_fourier_kernels(KernelTable& kernels) {
  kernels.add("fft", name, Layout::row_major, {c64}, {prepare<std::complex<float>>});
  kernels.add("fft", name, Layout::row_major, {c128}, {prepare<Complex>});
}

}  // namespace weft::detail::cpu
