// The layers against PyTorch. make_fixtures.py has the other half of each case.
#include "scratch.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Call = std::function<Values(const Values&)>;

const Rng& rng() {
  static const Rng shared(0);
  return shared;
}

/// The recorded tensors under a prefix, without it.
NamedTensors recorded(const std::string& prefix) {
  static const NamedTensors all = load_safetensors(fixture("nn/fixtures/layers.safetensors")).tensors;
  NamedTensors found;
  for (const auto& [name, tensor] : all) {
    if (name.starts_with(prefix + "/")) found[name.substr(prefix.size() + 1)] = tensor;
  }
  return found;
}

/// Checks the outputs, all gradients, and the buffers afterwards. The inputs' first `named_axes` sizes are names.
void check_behaviour(const std::string& name, const nn::Module& module, const Call& call, size_t named_axes = 0) {
  INFO(name);
  const DType dtype = module.parameters()[0].type().dtype;
  const auto converted = [&](const Tensor& tensor) { return tensor.dtype() == f64 ? tensor.to(dtype) : tensor; };
  const Graph graph;
  Values inputs, seeds;
  std::vector<Tensor> tensors;
  std::map<std::string, Value> wrt;
  for (const auto& [key, tensor] : recorded(name + "/inputs")) {
    TensorType type = tensors.emplace_back(converted(tensor)).type();
    for (size_t axis = 0; axis < named_axes; ++axis) type.shape[axis] = Dim(detail::message("n{}{}", key, axis));
    wrt[key] = inputs.emplace_back(graph.input("x" + key, type.dtype, type.shape));
  }
  for (const auto& [key, tensor] : recorded(name + "/seeds")) seeds.push_back(graph.constant(converted(tensor)));
  const NamedParameters listed = module.state();
  const std::map<std::string, Parameter> state(listed.begin(), listed.end());

  const Values outputs = call(inputs);
  Values results = outputs;
  std::vector<Tensor> expected;
  for (const auto& [key, tensor] : recorded(name + "/outputs")) expected.push_back(tensor);
  for (const auto& [key, tensor] : recorded(name + "/gradients")) {
    results.push_back(wrt.contains(key) ? grad(outputs, wrt[key], seeds) : grad(outputs, state.at(key), seeds));
    expected.push_back(tensor);
  }
  const std::vector<Tensor> got = compile(inputs, results)(tensors);
  REQUIRE(got.size() == expected.size());
  const double tolerance = dtype == f64 ? 1e-10 : 1e-4;
  for (size_t k = 0; k < got.size(); ++k) check_close(got[k], converted(expected[k]), tolerance);
  for (const auto& [key, tensor] : recorded(name + "/after"))
    check_close(state.at(key).value(), converted(tensor), tolerance);
}

void check_layer(const std::string& name, const nn::Module& layer, const Call& call, size_t named_axes = 0) {
  layer.load_state_dict(recorded(name + "/state"));
  check_behaviour(name, layer, call, named_axes);
}

template <class Layer>
void check_layer(const std::string& name, const Layer& layer) {
  check_layer(name, layer, [&](const Values& x) { return Values{layer(x[0])}; });
}

nn::Sequential double_conv(int64_t in, int64_t out) {
  nn::Sequential stages;
  for (const int64_t channels : {in, out}) {
    stages.append(nn::Conv2d(channels, out, 3, rng(), {.padding = 1, .bias = false}));
    stages.append(nn::BatchNorm(out));
    stages.append(relu);
  }
  return stages;
}

struct UNet : nn::Module {
  std::vector<nn::Sequential> down{double_conv(1, 2), double_conv(2, 4)};
  nn::ConvTranspose2d enlarge{4, 2, 2, rng(), {.stride = 2}};
  nn::Sequential up = double_conv(4, 2);
  nn::Conv2d head{2, 3, 1, rng()};

  void members(nn::Members& m) override {
    m("down", down);
    m("enlarge", enlarge);
    m("up", up);
    m("head", head);
  }
  Values operator()(const Values& x) const {
    const Value skip = down[0](x[0]);
    return {head(up(concat({skip, enlarge(down[1](max_pool2d(skip, 2)))}, 1)))};
  }
};

}  // namespace

TEST_CASE("layers: products and tables match PyTorch") {
  for (const DType dtype : {f64, f32}) {
    check_layer("linear", nn::Linear(4, 3, rng(), {.dtype = dtype}));
    check_layer("linear_plain", nn::Linear(4, 3, rng(), {.bias = false, .dtype = dtype}));
    check_layer("conv1d",
                nn::Conv1d(4, 6, 3, rng(), {.stride = 2, .padding = 1, .dilation = 2, .groups = 2, .dtype = dtype}));
    check_layer("conv2d",
                nn::Conv2d(4, 6, {3, 2}, rng(), {.stride = {2, 1}, .padding = {1, 0}, .groups = 2, .dtype = dtype}));
    const nn::ConvTranspose2dOptions options{
        .stride = 2, .padding = {1, 0}, .output_padding = {1, 0}, .groups = 2, .dtype = dtype};
    check_layer("conv_transpose2d", nn::ConvTranspose2d(4, 6, {3, 2}, rng(), options));
    check_layer("embedding", nn::Embedding(5, 3, rng(), {.padding_idx = 2, .dtype = dtype}));
  }
}

TEST_CASE("layers: norms match PyTorch, and BatchNorm's statistics follow its calls") {
  for (const DType dtype : {f64, f32}) {
    check_layer("layer_norm", nn::LayerNorm({3, 4}, {.dtype = dtype}));
    check_layer("rms_norm", nn::RMSNorm(4, {.dtype = dtype}));
    check_layer("group_norm", nn::GroupNorm(2, 6, {.dtype = dtype}));
    check_layer("batch_norm", nn::BatchNorm(3, {.momentum = 0.3, .dtype = dtype}));
    const nn::BatchNorm norm(3, {.dtype = dtype});
    check_layer("batch_norm_eval", nn::eval(norm));
    check_layer("batch_norm_twice", norm, [&](const Values& x) { return Values{norm(x[0]), norm(x[1])}; });
  }
}

TEST_CASE("layers: LSTM and GRU match PyTorch, with a fixed and with a named length") {
  for (const auto& [dtype, named_axes] : {std::pair{f64, 0}, {f64, 2}, {f32, 2}}) {
    const auto check_lstm = [named = named_axes](const char* name, const nn::LSTM& lstm) {
      const auto call = [&](Values x) {
        x.resize(3);
        const nn::LSTMResult result = lstm(x[0], x[1], x[2]);
        return Values{result.output, result.h, result.c};
      };
      check_layer(name, lstm, call, named);
    };
    const auto check_gru = [named = named_axes](const char* name, const nn::GRU& gru) {
      const auto call = [&](Values x) {
        x.resize(2);
        const nn::GRUResult result = gru(x[0], x[1]);
        return Values{result.output, result.h};
      };
      check_layer(name, gru, call, named);
    };
    check_lstm("lstm", {3, 2, rng(), {.dtype = dtype}});
    check_lstm("lstm_deep",
               {3, 2, rng(), {.num_layers = 2, .batch_first = true, .bidirectional = true, .dtype = dtype}});
    check_gru("gru", {3, 2, rng(), {.bias = false, .dtype = dtype}});
    check_gru("gru_deep", {3, 2, rng(), {.num_layers = 2, .bidirectional = true, .dtype = dtype}});
  }
}

TEST_CASE("layers: one Program serves a GRU at any length, to the second derivative") {
  const nn::GRU gru(3, 2, rng(), {.dtype = f64});
  const auto curvature = [&](const Dim& length) {
    const Value x = Graph().input("x", f64, {length, 2, 3});
    return compile({x}, {grad(sum(square(grad(sum(gru(x).output), x))), gru.weights[0].weight_hh)});
  };
  Program any_length = curvature("time");
  for (const int64_t length : {3, 1, 0}) {
    const Tensor x = rng().normal({length, 2, 3}, 0, 1, f64);
    check_close(any_length(x)[0], curvature(length)(x)[0], 1e-12);
  }
}

TEST_CASE("layers: attention and Sequential match PyTorch") {
  for (const DType dtype : {f64, f32}) {
    const nn::MultiheadAttention self(6, 2, rng(), {.batch_first = true, .dtype = dtype});
    check_layer(
        "self_attention", self, [&](const Values& x) { return Values{self(x[0], {.causal = true})}; }, 2);
    const nn::MultiheadAttention cross(6, 3, rng(), {.kdim = 4, .vdim = 2, .dtype = dtype});
    check_layer("cross_attention", cross,
                [&](const Values& x) { return Values{cross(x[0], x[1], x[2], {.key_padding_mask = x[3]})}; });
    // So rare a dropout drops nothing, but takes the path that makes the attention weights.
    for (const double dropout : {0.0, 1e-13}) {
      const nn::MultiheadAttention masked(6, 2, rng(), {.dropout = dropout, .bias = false, .dtype = dtype});
      check_layer("masked_attention", masked,
                  [&](const Values& x) { return Values{masked(x[0], x[1], x[1], {.attn_mask = x[2]})}; });
    }
    const nn::Sequential inner{nn::LayerNorm(5, {.dtype = dtype}), nn::Linear(5, 2, rng(), {.dtype = dtype})};
    check_layer("sequential", nn::eval(nn::Sequential{nn::Linear(4, 5, rng(), {.dtype = dtype}), relu,
                                                      nn::Dropout(0.5, rng()), inner}));
  }
}

TEST_CASE("layers: a U-Net takes PyTorch's state_dict as it is, and gives the same one back") {
  const NamedTensors weights = load_safetensors(fixture("nn/fixtures/unet.safetensors")).tensors;
  const UNet unet;
  unet.load_state_dict(weights);
  const NamedTensors saved = unet.state_dict();
  CHECK(saved.size() == weights.size());
  for (const auto& [name, tensor] : weights) check_close(saved.at(name), tensor, 0);
  check_behaviour("unet_eval", unet, nn::eval(unet));
  check_behaviour("unet", unet, unet, 1);
}

TEST_CASE("layers: the first weights are spread as PyTorch's are") {
  const auto check_uniform = [](const Parameter& parameter, double bound) {
    const auto largest = evaluate(max(abs(Graph().read(parameter)))).item<double>();
    CHECK(largest <= bound * (1 + 1e-6));
    CHECK(largest > bound * 0.9);
  };
  check_uniform(nn::Linear(25, 100, rng()).weight, 1 / 5.0);
  check_uniform(nn::Linear(25, 100, rng()).bias, 1 / 5.0);
  check_uniform(nn::Conv1d(8, 20, 2, rng()).weight, 1 / 4.0);
  check_uniform(nn::Conv2d(8, 20, 3, rng(), {.groups = 2}).weight, 1 / 6.0);
  check_uniform(nn::ConvTranspose2d(20, 4, 3, rng()).weight, 1 / 6.0);
  check_uniform(nn::LSTM(100, 9, rng()).weights[0].weight_ih, 1 / 3.0);
  check_uniform(nn::MultiheadAttention(24, 2, rng()).in_proj_weight, 1 / 4.0);
  check_close(evaluate(var(Graph().read(nn::Embedding(100, 50, rng()).weight))), Tensor::full(f32, {}, 1), 0.1);
}

TEST_CASE("layers: Dropout draws afresh at each run in training") {
  const Value x = ones(Graph(), {4000});
  const Value y = nn::Dropout(0.25, rng())(x);
  Program program = compile({}, {y, mean(cast(y == 0, f32)), max(y)});
  const std::vector<Tensor> first = program();
  CHECK(first[1].item<double>() == doctest::Approx(0.25).epsilon(0.03));
  CHECK(first[2].item<double>() == doctest::Approx(4 / 3.0));
  CHECK(first[0].to_vector<float>() != program()[0].to_vector<float>());
}

TEST_CASE("layers: an input that does not fit is blamed on the caller's line") {
  const Value x = Graph().input("x", f32, {"batch", 5, 7});
  const auto check_blamed = [](const std::function<void()>& call, const char* cause, Location where = {}) {
    check_mentions(error_of(call), {cause, "layers_test.cc:" + std::to_string(where.line)});
  };
  const nn::Sequential model{relu, nn::Linear(4, 3, rng())};
  check_blamed([&] { model(x); }, "f32[batch, 5, 7]");
  check_blamed([&] { nn::LayerNorm(5)(x); }, "does not end in [5]");
  check_blamed([&] { nn::BatchNorm(4)(x); }, "f32[4]");
  check_blamed([&] { nn::LSTM(4, 3, rng())(x); }, "[time, batch, 4]");
  check_blamed([&] { nn::GRU(7, 3, rng())(x, x); }, "not f32[1, 5, 3]");
  check_blamed([&] { nn::MultiheadAttention(6, 2, rng())(x); }, "f32[batch, 5, 7]");
  check_mentions(error_of([] { nn::Conv2d(3, 4, 1, rng(), {.groups = 2}); }), {"do not form 2 groups"});
  check_mentions(error_of([] { nn::Linear(-3, 4, rng()); }), {"-3"});
}
