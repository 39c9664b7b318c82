// Which elements meet in the terms of a product, a convolution or a pooling.
#include "weft/autograd/sparse/dependence.h"
#include "weft/backends/matrices.h"
#include "weft/ops/layers/conv_op.h"
#include "weft/ops/layers/pool_op.h"

namespace weft::detail {
namespace {

/// One side of a product of two matrices. Its lines are the rows on the left, and the columns on the right.
struct Side {
  const Factor& factor;
  int64_t start, lines, line_stride, depth_stride, result_stride;
};

void add_terms(IndexSets& sets, const Side& own, const Side& other, int64_t depth, int64_t first, Unions& result) {
  if (own.factor.sets == nullptr) return;
  // The depths at which each line of the other side counts. They are all the same unless it is a constant.
  std::vector<Sizes> depths(other.factor.nonzero.empty() ? 1 : other.lines);
  for (int64_t j = 0; j < std::ssize(depths); ++j) {
    for (int64_t k = 0; k < depth; ++k) {
      if (other.factor.may_count(other.start + j * other.line_stride + k * other.depth_stride)) depths[j].push_back(k);
    }
  }
  for (int64_t i = 0; i < own.lines; ++i) {
    SetId line = 0;
    for (int64_t j = 0; j < other.lines; ++j) {
      if (j < std::ssize(depths)) {
        SetIds parts;
        for (const int64_t k : depths[j])
          parts.push_back((*own.factor.sets)[own.start + i * own.line_stride + k * own.depth_stride]);
        line = sets.united(std::move(parts));
      }
      result.add(first + i * own.result_stride + j * other.result_stride, line);
    }
  }
}

/// Calls `term` with the places in the image, the weight and the result of each product of a convolution.
template <class Term>
void for_each_term(const Convolution& conv, const Sizes& x, const Sizes& weight, const Sizes& y, const Term& term) {
  const int64_t pixels = y[2] * y[3], taps = weight[2] * weight[3];
  for (int64_t at = 0, count = product(y); at < count; ++at) {
    const int64_t n = at / pixels / y[1], out = at / pixels % y[1],
                  first_channel = out / (y[1] / conv.groups) * weight[1];
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = at % pixels / y[3] * conv.stride[0] + tap / weight[3] * conv.dilation[0] - conv.padding[0];
      const int64_t column = at % y[3] * conv.stride[1] + tap % weight[3] * conv.dilation[1] - conv.padding[1];
      if (row < 0 || row >= x[2] || column < 0 || column >= x[3]) continue;
      for (int64_t c = 0; c < weight[1]; ++c) {
        term({((n * x[1] + first_channel + c) * x[2] + row) * x[3] + column, (out * weight[1] + c) * taps + tap, at});
      }
    }
  }
}

}  // namespace

SetIds sets_of_product(IndexSets& sets, const Op& op, const Factor& x, const Factor& y) {
  const Matrices m(op, {f32, x.sizes, row_major_strides(x.sizes)}, {f32, y.sizes, row_major_strides(y.sizes)});
  const int64_t batch = product(m.batch), rank = std::ssize(m.batch);
  Unions result(batch * m.rows * m.columns);
  for (int64_t b = 0; b < batch; ++b) {
    const Side left{x, offset_at(b, m.batch, m.x.batch, rank), m.rows, m.x.row, m.x.column, m.columns};
    const Side right{y, offset_at(b, m.batch, m.y.batch, rank), m.columns, m.y.column, m.y.row, 1};
    add_terms(sets, left, right, m.depth, b * m.rows * m.columns, result);
    add_terms(sets, right, left, m.depth, b * m.rows * m.columns, result);
  }
  return std::move(result).united(sets);
}

SetIds sets_of_windows(IndexSets& sets, const Op& op, const std::vector<Factor>& inputs, const Sizes& result) {
  enum : uint8_t { image, weight, windows };
  const auto* pool = op.get_if<Pooling>();
  const bool gives_image = op.get_if<Conv2dGradInput>() != nullptr || op.get_if<MaxPool2dGrad>() != nullptr ||
                           op.get_if<AvgPool2dGrad>() != nullptr;
  const size_t made = gives_image ? image : op.get_if<Conv2dGradWeight>() != nullptr ? weight : windows;
  // A pooling is a convolution of each channel with unknown weights.
  const Convolution conv =
      pool != nullptr ? Convolution{pool->stride, pool->padding, pool->dilation, result[1]} : op.get<Convolution>();
  std::vector<Factor> factors = inputs;
  if (pool != nullptr)
    factors = {inputs.back(), {{result[1], 1, pool->kernel_size[0], pool->kernel_size[1]}}, inputs.back()};
  factors[made] = {result};

  const size_t first = (made + 1) % 3, second = (made + 2) % 3;
  Unions unions(product(result));
  for_each_term(conv, factors[image].sizes, factors[weight].sizes, factors[windows].sizes,
                [&](std::array<int64_t, 3> at) {
                  for (const auto& [own, other] : {std::pair(first, second), std::pair(second, first)}) {
                    if (factors[own].sets != nullptr && factors[other].may_count(at[other]))
                      unions.add(at[made], (*factors[own].sets)[at[own]]);
                  }
                });
  return std::move(unions).united(sets);
}

}  // namespace weft::detail
