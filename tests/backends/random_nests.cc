#include "backends/random_nests.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include <doctest/doctest.h>

namespace weft::testing {
namespace {

class NestMaker {
 public:
  NestMaker(uint64_t seed, RandomNests& nests)
      : choices_(seed), rng_(seed), dtype_(seed % 3 == 0 ? f64 : f32), has_specials_(seed % 2 == 0), nests_(nests) {}

  void run() {
    constexpr std::array sizes{1, 2, 3, 3, 4, 7, 8, 9, 12, 15, 16, 17, 31, 32, 33, 64, 65, 130, 257, 1100};
    Sizes start;
    for (int64_t axis = below(4), count = 1; axis >= 0; --axis) {
      const int64_t size = sizes[below(sizes.size())];
      count *= start.emplace_back(count * size <= most_elements ? size : 1);
    }
    values_.push_back(input(start));
    constexpr std::array kinds{&NestMaker::arithmetic, &NestMaker::arithmetic, &NestMaker::chosen,  &NestMaker::viewed,
                               &NestMaker::reduced,    &NestMaker::centred,    &NestMaker::crossed, &NestMaker::picked,
                               &NestMaker::scattered,  &NestMaker::joined};
    for (int step = 0; step < 9; ++step) {
      const Value x = below(3) == 0 ? values_[below(values_.size())] : values_.back();
      values_.push_back((this->*kinds[below(kinds.size())])(x.rank() == 0 ? unsqueeze(x, {0}) : x));
    }
    const Value other = values_[below(values_.size())];
    nests_.outputs = {values_.back(), sqrt(abs(other)) / 3 + tanh(other), other > 1,
                      sum(values_[below(values_.size())])};
  }

 private:
  static constexpr int64_t most_elements = 40'000;

  int64_t below(size_t limit) { return static_cast<int64_t>(choices_() % limit); }
  static Sizes sizes_of(const Value& x) {
    Sizes sizes;
    for (const Dim& dim : x.shape()) sizes.push_back(dim.value());
    return sizes;
  }
  static int64_t count_of(const Value& x) {
    const Sizes sizes = sizes_of(x);
    return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
  }

  Value given(const Tensor& tensor) {
    nests_.batch.push_back(tensor);
    return nests_.inputs.emplace_back(
        graph_.input("x" + std::to_string(nests_.batch.size()), tensor.dtype(), tensor.type().shape));
  }
  Value input(const Sizes& sizes) {
    Tensor tensor = rng_.integers(sizes, -3, 4).to(dtype_);
    constexpr double infinity = std::numeric_limits<double>::infinity();
    for (const double special : {infinity, -infinity, std::nan("")}) {
      if (has_specials_ && tensor.count() > 40 && below(2) == 0) tensor.set(below(tensor.count()), special);
    }
    return given(tensor);
  }
  /// Something that broadcasts to x.
  Value partner(const Value& x) {
    Value known = values_[below(values_.size())];
    if (known.shape() == x.shape() && below(2) == 0) return known;
    Sizes sizes = sizes_of(x);
    for (int64_t& size : sizes) size = below(2) == 0 ? size : 1;
    return input(sizes);
  }
  Axes some_axes(const Value& x) {
    Axes axes{below(x.rank())};
    if (const int64_t other = below(x.rank()); other != axes[0]) axes.push_back(other);
    return axes;
  }
  static Value tamed(const Value& x) { return where(abs(x) > 9 && isfinite(x), sign(x), x); }

  Value arithmetic(const Value& x) {
    const Value y = partner(x);
    const Values results{
        x + y, tamed(x * y), maximum(x, y), minimum(-x, y), relu(x - y), floor(x / 2) + ceil(y / 2), round(x / 2) - y};
    return results[below(results.size())];
  }
  Value chosen(const Value& x) {
    const Value y = partner(x);
    const Values results{where(x < y, x, 2), where(y == 0 || x <= 1, y, x), cast(x != y && !(y < 0), dtype_),
                         cast(cast(where(isfinite(x), x, 0), i32) * 2, dtype_) - y};
    return results[below(results.size())];
  }
  Value viewed(const Value& x) {
    const int64_t axis = below(x.rank()), size = x.dim(axis).value();
    Axes order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis], order[below(x.rank())]);
    const Values results{transpose(x, order), flip(x, {axis}),
                         slice(x, size / 3, size, {.axis = axis, .step = 1 + below(2)}), flatten(x, axis),
                         reshape(x, {-1, size % 4 == 0 ? 4 : size})};
    return results[below(results.size())] + 1;
  }
  Value reduced(const Value& x) {
    const Axes axes = some_axes(x);
    const bool keeps = below(2) == 0;
    const Values results{tamed(sum(x, axes, keeps)), max(x, axes, keeps), min(x, axes, keeps),
                         prod(where(x == 0, 1, sign(x)), axes, keeps)};
    return results[below(2) == 0 ? 0 : below(results.size())];
  }
  Value centred(const Value& x) {
    return x - tamed(sum(x, some_axes(x), true)) + tamed(sum(relu(x), some_axes(x), true));
  }
  Value crossed(const Value& x) {
    if (x.rank() > 3 || count_of(x) > most_elements / 4) return arithmetic(x);
    const int64_t centres = std::min<int64_t>(1 + below(70), 4 * most_elements / count_of(x));
    return tamed(sum(square(unsqueeze(x, {-2}) - input({centres, x.dim(-1).value()})), -1));
  }
  Value picked(const Value& x) {
    const int64_t axis = below(x.rank()), size = x.dim(axis).value();
    Sizes sizes = sizes_of(x);
    sizes[axis] = 1 + below(size + 2);
    if (below(2) == 0) return take_along_axis(x, given(rng_.integers(sizes, -size, size)), axis) * 2;
    return gather(x, given(rng_.integers({sizes[axis]}, -size, size).to(i32)), axis) - 1;
  }
  Value scattered(const Value& x) {
    const int64_t axis = below(x.rank());
    Sizes sizes = sizes_of(x);
    const int64_t picks = sizes[axis];
    sizes[axis] = 1 + below(picks + 2);
    const Value start = input(sizes);
    return tamed(index_add(below(2) == 0 ? start : zeros_like(start), given(rng_.integers({picks}, 0, sizes[axis])),
                           x * 2, axis));
  }
  Value joined(const Value& x) { return count_of(x) > most_elements ? -x : concat({x + 1, relu(x)}, below(x.rank())); }

  std::mt19937_64 choices_;
  Rng rng_;
  DType dtype_;
  bool has_specials_;
  RandomNests& nests_;
  Graph graph_;
  Values values_;
};

}  // namespace

RandomNests::RandomNests(uint64_t seed) { NestMaker(seed, *this).run(); }

void RandomNests::check(const CompileOptions& options, const std::vector<Tensor>& expected) const {
  const std::vector<Tensor> results = run(options);
  for (size_t k = 0; k < results.size(); ++k) {
    CAPTURE(k);
    const Tensor got = results[k].to(f64), wanted = expected[k].to(f64);
    const auto agree = [](double a, double b) {
      return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) < 1e-5;
    };
    CHECK(std::ranges::equal(got.data<double>(), wanted.data<double>(), agree));
  }
}

}  // namespace weft::testing
