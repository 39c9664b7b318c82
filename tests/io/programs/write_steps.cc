// usage: write_steps FOLDER. Built against commit 80155414e32c, it wrote fixtures/version_1/, which must never be
// written anew: each NAME.weft is a training step after three runs, and NAME.safetensors has its inputs and the outputs
// of the runs that followed.
#include <weft/weft.h>

using namespace weft;

namespace {

void write(const std::string& stem, const GraphModule& step, const std::vector<Tensor>& inputs) {
  Program program = compile(step.inputs(), step.outputs(), {.updates = step.updates(), .backend = "cpu", .threads = 1});
  for (int run = 0; run < 3; ++run) program(inputs);
  save_graph(stem + ".weft", step);

  NamedTensors record;
  for (size_t i = 0; i < inputs.size(); ++i) record[step.input_names()[i]] = inputs[i];
  for (int run = 0; run < 6; ++run) {
    const std::vector<Tensor> outputs = program(inputs);
    for (size_t k = 0; k < outputs.size(); ++k) {
      record[step.output_names()[k] + "." + std::to_string(run)] = outputs[k].clone();
    }
  }
  save_safetensors(stem + ".safetensors", record);
}

/// Adam, dropout, and a batch norm that is called twice and then read in evaluation.
void dense(const std::string& folder, const Rng& rng) {
  const nn::Linear first(3, 6, rng, {.bias = false}), head(6, 4, rng);
  const nn::BatchNorm norm(6);
  const Graph g;
  const Value x = g.input("x", f32, {"batch", 3}), labels = g.input("labels", i64, {"batch"});
  const Value logits = head(nn::Dropout(0.3, rng)(norm(gelu(norm(first(x))))));
  const Value loss = cross_entropy(logits, labels), hits = equal(argmax(logits, 1), labels);
  const optim::Adam adam(parameters(first, norm, head), {.lr = 0.05, .weight_decay = 0.01}, {.clip_norm = 0.5});
  const NamedValues outputs{{"loss", loss},
                            {"evaluated", nn::eval(norm)(first(x))},
                            {"count", g.read(norm.num_batches_tracked)},
                            {"any_hit", sum(hits)},
                            {"wrapped", sum(cast(labels + 100, u8))}};
  write(folder + "/dense", {{x, labels}, outputs, adam.minimize(loss)},
        {rng.normal({12, 3}), rng.integers({12}, 0, 4)});
}

/// A scan whose body draws random numbers and has a custom gradient, with accumulated AdamW.
void recurrent(const std::string& folder, const Rng& rng) {
  const nn::Embedding tokens(5, 4, rng);
  const nn::Linear cell(4, 4, rng);
  const Graph g;
  const Value ids = g.input("ids", i64, {"time", "batch"});
  const auto body = [&](const Values& state, const Values& step) {
    const Values next = custom_gradient(
        cell(state[0]) + dropout(step[0], 0.25, rng), [](const Value& a) { return tanh(a); },
        [](const Backward& b) { return Gradients{0.5 * b.dout()}; });
    return ScanResult{next, next};
  };
  const Value states = scan(zeros(g, {"batch", 4}), tokens(ids), body).outputs[0];
  const Value loss = mse_loss(states, 0.5 + 0.1 * random_normal(g, rng, states.shape()));
  const optim::AdamW adam(parameters(tokens, cell), {.lr = 0.05}, {.accumulate = 2});
  const NamedValues outputs{{"loss", loss}, {"drawn", random_integers(g, rng, {5}, -3, 1000)}};
  write(folder + "/recurrent", {{ids}, outputs, adam.minimize(loss)}, {rng.integers({4, 3}, 0, 5)});
}

/// Convolution, pooling, norms and attention, with momentum.
void image(const std::string& folder, const Rng& rng) {
  const nn::Conv2d conv(2, 4, 3, rng, {.padding = 1});
  const nn::GroupNorm groups(2, 4);
  const nn::LayerNorm norm(9);
  const Value x = Graph().input("x", f32, {"batch", 2, 6, 6});
  const Value rows = norm(flatten(max_pool2d(relu(groups(conv(x))), 2), 2));
  const Value logits = logsumexp(clip(attention(rows, rows, rows), -1, 1), -1) - 2;
  const Value loss = bce_with_logits(logits, sigmoid(mean(x)) + zeros_like(logits));
  const optim::SGD sgd(parameters(conv, groups, norm), {.lr = 0.1, .momentum = 0.9, .nesterov = true});
  write(folder + "/image", {{x}, {{"loss", loss}}, sgd.minimize(loss)}, {rng.normal({2, 2, 6, 6})});
}

/// Adam with float16 weights and moments.
void half(const std::string& folder, const Rng& rng) {
  const nn::Linear line(3, 2, rng, {.dtype = f16});
  const Value x = Graph().input("x", f16, {"batch", 3});
  const Value loss = mean(square(line(x) - 2));
  write(folder + "/half", {{x}, {{"loss", loss}}, optim::Adam(line.parameters(), {.lr = 0.1}).minimize(loss)},
        {rng.normal({4, 3}, 1, 1, f16)});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const auto step : {dense, recurrent, image, half}) step(argv[1], Rng(7));
}
