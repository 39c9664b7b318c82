// Exports a whole training step as C, and then trains on the host. `./run cortex-m4` runs that C on an emulated
// microcontroller, and compares the losses.

#include <cstdio>

#include <weft/weft.h>

#include "common/command_line.h"

using namespace weft;

namespace {

void export_and_train(const std::string& path, int64_t steps) {
  const Rng rng(0);
  const nn::Linear first(2, 24, rng), second(24, 24, rng), head(24, 1, rng);
  const Graph graph;
  // The step draws its own data, which stand for a sensor's readings and what they should be calibrated to.
  const Value readings = 2 * random_uniform(graph, rng, {16, 2}) - 1;
  const Value truth = sin(3 * slice(readings, 0, 1, {.axis = 1})) * slice(readings, 1, 2, {.axis = 1});
  const Value loss = mse_loss(head(tanh(second(tanh(first(readings))))), truth);
  const GraphModule step({}, {{"loss", loss}},
                         optim::Adam(parameters(first, second, head), {.lr = 0.01}).minimize(loss));
  save_c(path, step);

  Program program = compile({}, step.outputs(), {.updates = step.updates()});
  for (int64_t done = 0; done < steps; ++done) std::printf("%.0f\n", 1e6 * program()[0].item<double>());
}

}  // namespace

int main(int argc, char** argv) {
  std::string path = "step.c";
  int64_t steps = 300;
  return example::run(argc, argv, "Writes a training step as C, and prints the host's losses in millionths",
                      {{"--output", &path, "The C file to write"}, {"--steps", &steps, "Steps on the host"}},
                      [&] { export_and_train(path, steps); });
}
