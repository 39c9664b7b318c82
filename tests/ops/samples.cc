#include "samples.h"

namespace weft::testing {
namespace {

SampleInput any(const Sizes& sizes) { return {sizes}; }
SampleInput positive(const Sizes& sizes) { return {sizes, 1, 3}; }
SampleInput inside_one(const Sizes& sizes) { return {sizes, -0.7, 0.7}; }
SampleInput indices(const Sizes& sizes, double low, double high) { return {sizes, low, high, i64}; }
SampleInput mask(const Sizes& sizes) { return {sizes, 0, 2, boolean}; }
SampleInput real_factor() { return {{}, 1, 2, {}, true}; }
SampleInput dominant(const Sizes& sizes) { return {.sizes = sizes, .low = -0.5, .high = 0.5, .diagonal = 3}; }
SampleInput absent() { return {.sizes = {}, .present = false}; }

}  // namespace

const std::vector<Sample>& samples() {
  static const std::vector<Sample> table{
      // Elementwise
      {"neg abs sign square exp expm1 sin cos sinh cosh asinh erf floor ceil round conj real imag", {any({2, 3})}},
      {"relu leaky_relu elu softplus log_sigmoid silu gelu", {any({2, 3})}},
      {"stop_gradient logical_not isnan isfinite", {any({2, 3})}},
      {"sqrt rsqrt reciprocal log log1p", {positive({2, 3})}},
      {"tan asin acos atan tanh sigmoid", {inside_one({2, 3})}},
      {"gelu", {any({5})}, "{'approximate': true}"},
      {"gelu_grad", {any({2, 3}), any({2, 3})}},
      {"gelu_grad", {any({5}), any({5})}, "{'approximate': true}"},
      // A slope's inputs depend on each other, so its rule is checked through `tanh` and `sigmoid`.
      {"tanh_slope sigmoid_slope", {{{2, 9}, -6, 6}, inside_one({2, 9})}, "{}", 0},
      {"literal", {any({2, 3}), {{2, 3}, -2, 2, f64}}},
      {"monomial", {any({2, 1}), positive({2, 3}), any({3})}},
      {"clip", {any({2, 4})}, "{'min': 0, 'max': 1}"},
      {"cast", {any({2, 3})}, "{'dtype': 'complex128'}"},
      {"add subtract multiply maximum minimum logaddexp atan2 complex", {any({2, 1, 3}), any({4, 1})}},
      {"add subtract multiply", {any({2, 3, 2}), any({3})}, "{'axis': 1}"},
      {"divide remainder floor_divide", {any({2, 3}), positive({3})}},
      {"pow", {positive({2, 3}), positive({3})}},
      {"equal not_equal less less_equal greater greater_equal logical_and logical_or", {any({2, 3}), any({3})}},
      {"where", {mask({2, 3}), any({3}), any({2, 1})}},
      {"subtract_grad", {any({2, 1}), any({3}), any({2, 3})}},
      {"subtract_double_grad", {any({3}), any({2, 3}), any({2, 1}), any({3})}},
      {"subtract_double_grad", {any({3}), any({2, 3}), absent(), any({3})}},

      {"erfc log_ndtr", {any({2, 3})}},
      {"acosh lgamma digamma", {{{2, 3}, 1.5, 4}}},
      {"atanh erfinv", {inside_one({2, 3})}},
      {"polygamma", {positive({4})}, "{'n': 2}"},
      {"hypot xlogy bitwise_and", {any({2, 1}), positive({3})}},

      // Reductions
      {"sum mean prod max min any all logsumexp norm var", {any({2, 3, 2})}, "{'axes': [0, -1]}"},
      {"sum mean prod max min logsumexp norm var", {any({2, 3})}, "{'keepdim': true}"},
      {"sum prod", {any({2, 0})}, "{'axes': [1]}"},
      {"argmax argmin cumsum cumprod logcumsumexp", {any({2, 4, 2})}, "{'axis': 1}"},
      {"cumsum", {any({2, 4}), any({2, 4})}, "{'axis': -1}"},

      // Shapes
      {"reshape", {any({2, 3, 2})}, "{'shape': [3, -1]}"},
      {"flatten", {any({2, 3, 2})}, "{'start_axis': 1}"},
      {"squeeze unsqueeze flip", {any({2, 1, 3})}, "{'axes': [1]}"},
      {"reshape_grad flatten_grad squeeze_grad unsqueeze_grad", {any({0, 2, 1, 3}), any({2, 3})}},
      {"transpose", {any({2, 3, 4})}, "{'perm': [2, 0, 1]}"},
      {"flip", {any({2, 2, 3})}, "{'axes': [0, -1]}"},
      {"broadcast_to", {any({3, 1})}, "{'shape': [2, 3, 2]}"},
      {"sum_to", {any({2, 3, 2})}, "{'shape': [3, 1]}"},
      {"tile", {any({2, 3})}, "{'repeats': [2, 1, 2]}"},
      {"concat", {any({2, 1}), any({2, 0}), any({2, 3})}, "{'axis': 1}"},
      {"stack", {any({2, 3}), any({2, 3})}, "{'axis': 1}"},
      {"split", {any({2, 5})}, "{'sections': [2, 3], 'axis': 1}"},
      {"diagonal diag_embed", {any({2, 3, 4})}, "{'offset': -1}"},
      {"roll", {any({2, 5})}, "{'shifts': [-7], 'axes': [1]}"},
      {"cross", {any({2, 3}), any({3})}},
      {"tril triu", {any({2, 3, 3})}, "{'diagonal': -1}"},
      {"pad", {any({2, 3})}, "{'before': [1, -1], 'after': [0, 2], 'value': 1}"},
      {"pad", {any({2, 3})}, "{'before': [1, 2], 'after': [0, 1], 'mode': 'reflect'}"},
      {"pad", {any({2, 3})}, "{'before': [1, 2], 'after': [0, 1], 'mode': 'replicate'}"},
      {"pad", {any({2, 3})}, "{'before': [1, 2], 'after': [0, 1], 'mode': 'circular'}"},
      {"slice", {any({3, 5})}, "{'axes': [0, 1], 'starts': [1, -1], 'ends': [9, 0], 'steps': [1, -2]}"},
      {"slice", {any({3, 4})}, "{'axes': [0], 'starts': [1], 'ends': [2], 'infer_flags': [-1], 'decrease_axis': [0]}"},
      {"slice_grad", {any({3, 4}), any({3, 2})}, "{'axes': [1], 'starts': [1], 'ends': [3]}"},
      {"pixel_shuffle", {any({1, 8, 1, 2})}, "{'upscale_factor': 2}"},
      {"pixel_shuffle", {any({1, 1, 2, 8})}, "{'upscale_factor': 2, 'data_format': 'NHWC'}"},
      {"pixel_shuffle_grad", {any({1, 2, 2, 4})}, "{'upscale_factor': 2}"},
      {"pixel_unshuffle", {any({1, 2, 2, 4})}, "{'downscale_factor': 2}"},

      // Indexing
      {"gather", {any({2, 3}), indices({2, 2}, -3, 3)}, "{'axis': 1}"},
      {"index_add index_max index_copy", {any({3, 2}), indices({4}, -3, 3), any({4, 2})}},
      {"take_along_axis", {any({2, 3}), indices({2, 4}, -3, 3)}, "{'axis': 1}"},
      {"add_along_axis", {any({2, 3}), indices({2, 4}, -3, 3), any({2, 4})}, "{'axis': 1}"},
      {"embedding", {indices({2, 3}, 0, 4), any({4, 2})}},
      {"one_hot", {indices({2, 3}, 0, 4)}, "{'classes': 4}"},
      {"dynamic_slice", {any({2, 5}), indices({}, 1, 3)}, "{'axis': 1, 'length': 2}"},

      {"dynamic_update_slice", {any({2, 5}), any({2, 2}), indices({}, 1, 3)}, "{'axis': 1}"},
      {"sort", {any({3, 4})}, "{'axis': 0, 'descending': true}"},
      {"topk argsort", {any({2, 5})}, "{'k': 2}"},
      {"searchsorted", {{{1}, 0, 1}, any({2, 3})}},

      // Products and layers
      {"dequantize_blocks", {{{2, 6}, -9, 9, i8}, any({2, 3})}},
      {"pair_product", {{{2, 3, 4, 2}, -99, 99, i16}, {{4, 5, 2}, -99, 99, i16}}},
      {"attention", {any({2, 2}), any({4, 2}), any({4, 2}), absent(), indices({}, 1, 2)}},
      {"matmul", {any({2, 1, 2, 3}), any({2, 3, 4})}},
      {"matmul", {any({3, 2}), any({4, 3})}, "{'transpose_x': true, 'transpose_y': true}"},
      {"matmul", {any({3}), any({2, 3, 2})}},
      {"linear", {any({2, 2, 3}), any({4, 3}), any({4})}},
      {"solve triangular_solve", {dominant({2, 1, 3, 3}), any({2, 3, 2})}},
      {"triangular_solve", {dominant({3, 3}), any({3, 1})}, "{'upper': true}"},
      {"cholesky", {dominant({2, 3, 3})}},
      {"inverse det cofactors slogdet", {dominant({2, 3, 3})}},
      {"matrix_exp eigh", {inside_one({3, 3})}},
      {"qr svd", {any({2, 3})}},
      {"qr svd", {any({3, 2})}},
      {"lstsq", {any({4, 2}), any({4, 1})}},
      {"einsum", {any({2, 2, 3}), any({3, 4})}, "{'equation': 'iij,jk->ki'}"},
      {"fft ifft rfft", {any({37, 2})}, "{'axis': 0}"},
      {"irfft", {any({2, 3})}, "{'length': 4}"},
      {"conv3d conv3d_transpose",
       {any({1, 2, 3, 3, 2}), any({2, 2, 2, 2, 1}), any({2})},
       "{'stride': [2, 1, 1], 'padding': [1, 0, 0]}"},
      {"max_pool3d avg_pool3d", {any({1, 4, 2, 3})}, "{'kernel_size': 2}"},
      {"grid_sample", {any({1, 2, 3, 4}), {{1, 2, 2, 2}, -1.2, 1.2}}},
      {"grid_sample", {any({1, 2, 4}), any({1, 3, 1})}, "{'mode': 'cubic', 'padding_mode': 'reflection'}"},
      {"conv1d", {any({2, 2, 5}), any({3, 2, 2}), any({3})}, "{'stride': 2, 'padding': 1}"},
      {"conv2d", {any({2, 4, 4, 3}), any({2, 2, 2, 3}), any({2})}, "{'stride': [2, 1], 'padding': 1, 'groups': 2}"},
      {"conv2d", {any({1, 4, 3, 2}), any({3, 2, 2, 2})}, "{'dilation': [2, 1], 'data_format': 'NHWC'}"},
      {"conv2d_transpose", {any({1, 2, 2, 3}), any({2, 3, 2, 2}), any({3})}, "{'stride': 2, 'output_padding': [1, 0]}"},
      {"conv2d_grad_input conv2d_grad_weight", {any({2, 2, 3, 4}), any({3, 2, 2, 2}), any({2, 3, 2, 3})}},
      {"max_pool2d avg_pool2d",
       {any({1, 2, 4, 5})},
       "{'kernel_size': 3, 'stride': 2, 'padding': 1, 'ceil_mode': true}"},
      {"max_pool2d avg_pool2d", {any({2, 2, 4, 2})}, "{'kernel_size': 2, 'data_format': 'NHWC'}"},
      {"max_pool2d_grad avg_pool2d_grad", {any({1, 2, 3, 3}), any({1, 2, 2, 2})}, "{'kernel_size': 2, 'stride': 1}"},
      {"max_pool2d_select", {any({1, 2, 3, 3}), any({1, 2, 3, 3})}, "{'kernel_size': 2, 'stride': 1}"},
      {"adaptive_avg_pool2d", {any({1, 2, 3, 5})}, "{'output_size': [2, 3]}"},
      {"interpolate", {any({1, 2, 2, 3})}, "{'size': [3, 5]}"},
      {"interpolate", {any({1, 2, 2, 3})}, "{'size': [3, 2], 'mode': 'bilinear'}"},
      {"softmax log_softmax", {any({2, 3, 2})}, "{'axis': 1}"},
      {"softmax_grad log_softmax_grad", {any({2, 3}), any({2, 3})}},
      {"layer_norm", {any({2, 2, 3}), any({2, 3}), any({2, 3})}, "{'axis': 1}"},
      {"layer_norm rms_norm", {any({2, 4})}},
      {"layer_norm_grad", {any({2, 4}), any({4}), any({2, 4})}},
      {"rms_norm", {any({2, 4}), any({4})}},
      {"group_norm", {any({2, 4, 3}), any({4}), any({4})}, "{'groups': 2}"},
      {"batch_norm", {any({3, 2, 2}), any({2}), any({2}), any({2}), positive({2})}, "{'training': true}", 1},
      {"batch_norm", {any({3, 2}), any({2}), any({2}), any({2}), positive({2})}, "{'training': false}", 1},
      {"attention", {any({2, 3, 2}), any({2, 3, 2}), any({2, 3, 4})}, "{'causal': true}"},
      {"attention", {any({2, 2}), any({3, 2}), any({3, 2}), mask({2, 3})}},
      {"attention", {any({2, 2}), any({3, 2}), any({3, 2}), any({3})}, "{'scale': 0.5}"},
      {"attention_grad", {any({2, 2}), any({3, 2}), any({3, 4}), any({2, 4})}},
      {"mse_loss l1_loss huber_loss bce_with_logits", {any({2, 3}), any({2, 3})}},
      {"cross_entropy", {any({4, 3}), indices({4}, 0, 3)}},
      {"cross_entropy", {any({6, 3}), indices({6}, 0, 3)}, "{'ignore_index': 1, 'label_smoothing': 0.2}"},
      {"adam_step", {any({3}), any({3}), positive({3}), any({3}), real_factor(), real_factor()}},

      // Sources
      {"iota", {}, "{'count': 5}"},
      {"size_value", {}, "{'size': 5}"},
      {"random_bits random_uniform random_permutation", {indices({2}, 0, 99)}, "{'shape': [7], 'stream': 2}"},
      {"random_integers", {indices({2}, 0, 99)}, "{'shape': [2, 3], 'low': -2, 'high': 9}"},
  };
  return table;
}

}  // namespace weft::testing
