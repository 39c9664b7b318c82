#include "backends/random_model.h"

#include <cmath>
#include <random>

#include "weft/ops/rules.h"

namespace weft::testing {
namespace {

/// Each layer maps [rows, width] to [rows, another width].
class Layers {
 public:
  Layers(uint64_t seed, const Value& x) : choices_(seed), rng_(seed), rows_(x.dim(0)), hidden_{x} {}

  const Values& hidden() const { return hidden_; }
  const Values& weights() const { return weights_; }

  void add_layer() {
    static constexpr std::array kinds{&Layers::dense,    &Layers::dense,     &Layers::recurrent, &Layers::gated,
                                      &Layers::residual, &Layers::normed,    &Layers::centred,   &Layers::attending,
                                      &Layers::image,    &Layers::reordered, &Layers::joined,    &Layers::mixing_rows};
    hidden_.push_back((this->*kinds[below(kinds.size())])(hidden_.back()));
  }

 private:
  int64_t below(size_t limit) { return static_cast<int64_t>(choices_() % limit); }
  static int64_t width(const Value& x) { return x.dim(1).value(); }

  Value weight(const Sizes& sizes) {
    const double bound = 1 / std::sqrt(static_cast<double>(sizes.back()));
    return weights_.emplace_back(
        hidden_[0].graph().read(Parameter(rng_.uniform(sizes, -bound, bound, hidden_[0].dtype()))));
  }

  Value projected(const Value& x, int64_t to) {
    switch (below(3)) {
      case 0:
        return linear(x, weight({to, width(x)}), weight({to}));
      case 1:
        return matmul(x, weight({width(x), to})) + weight({to});
      default:
        return linear(x, weight({to, width(x)}));
    }
  }

  Value dense(const Value& x) { return tanh(projected(x, 1 + below(130))); }
  Value residual(const Value& x) { return x + projected(gelu(hidden_[below(hidden_.size())]), width(x)); }
  Value joined(const Value& x) { return concat({sin(x), hidden_[below(hidden_.size())]}, 1); }

  Value recurrent(const Value& x) {
    const Value shared = weight({width(x), width(x)});
    Value h = x;
    for (int64_t step = below(3); step < 4; ++step)
      h = tanh(linear(h, shared) + (step % 2 == 0 ? x : weight({width(x)})));
    return h;
  }

  Value gated(const Value& x) {
    const int64_t half = 1 + below(40);
    const Values parts = split(projected(x, 2 * half), {half, half}, 1);
    return sigmoid(parts[0]) * parts[1];
  }

  Value normed(const Value& x) {
    if (below(2) == 0) return softmax(x) - log_softmax(x) / 4;
    return layer_norm(x, weight({width(x)}), below(2) == 0 ? Value() : weight({width(x)}), {.epsilon = 0.1});
  }

  Value centred(const Value& x) { return x - mean(x, below(2), true); }

  Value attending(const Value& x) {
    const Value parts = transpose(reshape(projected(x, 72), {rows_, 4, 3, 2, 3}), {2, 0, 3, 1, 4});
    const Value heads =
        attention(select(parts, 0, 0), select(parts, 0, 1), select(parts, 0, 2), {.causal = below(2) == 0});
    return flatten(transpose(heads, {0, 2, 1, 3}), 1);
  }

  Value image(const Value& x) {
    const Value h =
        conv2d(reshape(projected(x, 32), {rows_, 2, 4, 4}), weight({4, 2, 3, 3}), weight({4}), {.padding = 1});
    return flatten(below(2) == 0 ? avg_pool2d(tanh(h), 2) : pixel_shuffle(h, 2), 1);
  }

  Value reordered(const Value& x) {
    switch (below(4)) {
      case 0:
        return flip(x, {below(2)}) * x;
      case 1:
        return transpose(sin(transpose(x, {1, 0})), {1, 0});
      case 2:
        return sum(stack({x, cos(x), -x * x}, 0), 0);
      default:
        return slice(x, 0, width(x), {.axis = 1, .step = 2});
    }
  }

  Value mixing_rows(const Value& x) {
    if (below(2) == 0) return x * slice(x, 0, 1);
    return tanh(matmul(x, matmul(x, x, {.transpose_x = true}) / rows_));
  }

  std::mt19937_64 choices_;
  Rng rng_;
  Dim rows_;
  Values hidden_, weights_;
};

}  // namespace

RandomModel::RandomModel(uint64_t seed, DType dtype, int64_t rows)
    : inputs{Graph().input("x", dtype, {rows, 24})}, batch{Rng(seed).uniform({rows, 24}, -1, 1, dtype)} {
  Layers layers(seed, inputs[0]);
  for (int layer = 0; layer < 6; ++layer) layers.add_layer();
  Value loss = mean(square(layers.hidden().back() - 1));
  if (seed % 2 == 1) loss += sum(square(grad(loss, inputs[0])));
  outputs = {loss * rows, layers.hidden()[1 + seed % 5], grad(loss * rows, inputs[0])};
  for (const Value& weight : layers.weights()) loss += mean(square(weight));
  for (const Value& gradient : grad(loss, layers.weights())) outputs.push_back(gradient);
}

void RandomModel::check(const CompileOptions& options, const std::vector<Tensor>& expected, double tolerance) const {
  const std::vector<Tensor> got = compile(inputs, outputs, options)(batch);
  for (size_t k = 0; k < got.size(); ++k) {
    CAPTURE(k);
    check_close(got[k], expected[k], tolerance);
  }
}

}  // namespace weft::testing
