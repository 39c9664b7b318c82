// Writes NAME.onnx for some models into a folder, and beside each its inputs and outputs at two batch sizes.
#include <iostream>
#include <numbers>

#include <weft/ops/checks.h>
#include <weft/weft.h>

using namespace weft;

namespace {

Value input(const Shape& row) { return Graph().input("x", f32, detail::joined({"batch"}, row)); }

GraphModule mlp(const Rng& rng) {
  const nn::Linear first(784, 256, rng), second(256, 128, rng), head(128, 10, rng);
  const Value x = input({1, 28, 28});
  return {{x}, {{"logits", head(relu(second(relu(first(flatten(x, 1))))))}}};
}

GraphModule cnn(const Rng& rng) {
  const nn::Conv2d first(1, 32, 3, rng, {.padding = 1}), second(32, 64, 3, rng, {.padding = 1});
  const nn::Linear hidden(3136, 128, rng), head(128, 10, rng);
  const Value x = input({1, 28, 28}), features = max_pool2d(relu(second(max_pool2d(relu(first(x)), 2))), 2);
  const Value logits = head(relu(hidden(flatten(features, 1)))), loss = 100 * sum(square(logits));
  return {{x}, {{"logits", logits}, {"saliency", grad(loss, x)}, {"weight_gradient", grad(loss, second.weight)}}};
}

GraphModule espcn(const Rng& rng) {
  const nn::Conv2d first(1, 64, 5, rng, {.padding = 2}), second(64, 32, 3, rng, {.padding = 1});
  const nn::Conv2d last(32, 9, 3, rng, {.padding = 1});
  const Value x = input({1, "height", "width"}), large = pixel_shuffle(last(tanh(second(tanh(first(x))))), 3);
  const Value centre = squeeze(slice(large, {.axes = {2, 3}, .starts = {6, 6}, .ends = {-6, -6}}), {1});
  return {{x}, {{"centre", centre}, {"gradient", grad(sum(square(centre)), x)}}};
}

GraphModule burgers(const Rng& rng) {
  const Value x = input({1}), t = x.graph().input("t", f32, x.shape());
  Value u = concat({x, t}, 1);
  for (int layer = 0; layer < 4; ++layer) u = tanh(3 * nn::Linear(u.dim(1).value(), 32, rng)(u));
  u = nn::Linear(32, 1, rng)(u);
  const Value u_x = grad(u, x), u_xx = grad(u_x, x);
  return {{x, t}, {{"residual", grad(u, t) + u * u_x - 0.01 / std::numbers::pi * u_xx}, {"u_xx", u_xx}}};
}

GraphModule self_attention(const Rng& rng) {
  const nn::MultiheadAttention layer(16, 4, rng);
  const Value x = input({"time", 16}), y = x + layer(layer_norm(x, {}, {}));
  return {{x}, {{"y", y}, {"gradient", grad(sum(sin(y)), x)}}};
}

GraphModule lstm(const Rng& rng) {
  const Value x = input({"time", 5}), y = nn::LSTM(5, 6, rng, {.bidirectional = true})(x).output;
  return {{x}, {{"y", y}, {"gradient", grad(sum(sin(y)), x)}}};
}

void write(const std::string& stem, const GraphModule& model, const Rng& rng) {
  save_onnx(stem + ".onnx", model);
  Program program = compile(model.inputs(), model.outputs());
  for (const int64_t batch : {1, 5}) {
    const detail::SizeBindings bindings{{"batch", batch}, {"height", 6 + batch}, {"width", 9}, {"time", 2 + batch}};
    const auto path = [&](const std::string& name) { return detail::message("{}.{}.{}.npy", stem, batch, name); };
    std::vector<Tensor> inputs;
    for (const std::string& name : model.input_names()) {
      Sizes sizes;
      for (const Dim& dim : model[name].shape()) sizes.push_back(detail::evaluate(dim, bindings));
      save_npy(path(name), inputs.emplace_back(rng.uniform(sizes, -1, 1)));
    }
    const std::vector<Tensor> outputs = program(inputs);
    for (size_t k = 0; k < outputs.size(); ++k) save_npy(path(model.output_names()[k]), outputs[k]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    require(argc == 2, "usage: export_models FOLDER");
    const Rng rng(0);
    const std::map<std::string, GraphModule (*)(const Rng&)> models{
        {"mlp", mlp},  {"cnn", cnn}, {"espcn", espcn}, {"burgers", burgers}, {"attention", self_attention},
        {"lstm", lstm}};
    for (const auto& [name, make] : models) write(argv[1] + ("/" + name), make(rng), rng);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
