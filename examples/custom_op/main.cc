// Checks a custom op to second order, then fits a model through it: how well each link of a rod conducts heat.
#include <iostream>

#include "common/command_line.h"
#include "tridiagonal.h"

using namespace weft;
using example::tridiagonal_solve;

namespace {

constexpr int64_t cells = 12;

void check_gradients(const std::string& backend, const Rng& rng) {
  const GradcheckResult result =
      gradcheck(tridiagonal_solve, {rng.uniform({4}), rng.uniform({5}, 3, 4), rng.uniform({4}), rng.normal({5})},
                {.order = 2, .backend = backend});
  require(static_cast<bool>(result), "{}", result);
  std::cout << result << '\n';
}

/// The steady temperatures of cells that are heated, lose heat to the air, and pass it to their neighbours.
Value temperatures(const Value& conductance, const Value& heating) {
  const Value diagonal = 1 + pad(conductance, {1}, {0}) + pad(conductance, {0}, {1});
  return tridiagonal_solve(-conductance, diagonal, -conductance, heating);
}

void fit(const std::string& backend, int64_t steps, const Rng& rng) {
  const Parameter log_conductance(Tensor(f32, {cells - 1}), "log_conductance");
  const Graph g;
  const Value truth = g.constant(rng.uniform({cells - 1}, 0.3, 3)), estimate = exp(g.read(log_conductance));
  const Value heating = random_normal(g, rng, {cells});
  const Value loss = mse_loss(temperatures(estimate, heating), temperatures(truth, heating));

  optim::Adam adam({log_conductance}, {.lr = 0.02});
  Program step = compile({}, {loss}, {.updates = adam.minimize(loss), .backend = backend});
  for (int64_t done = 0; done < steps; ++done) {
    const float value = step()[0].item<float>();
    if (done % 200 == 0) std::cout << "step " << done << ": loss " << value << '\n';
  }
  std::cout << "largest error of a conductance: " << evaluate(max(abs(estimate - truth))).item<float>() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  std::string backend = Backend::automatic;
  int64_t steps = 1000;
  return example::run(argc, argv, "Adds a tridiagonal solve, checks it and fits a model through it",
                      {{"--backend", &backend, "The backend to run on; see `weft devices`"},
                       {"--steps", &steps, "Steps of the optimizer"}},
                      [&] {
                        example::register_tridiagonal_kernels(default_kernels());
                        const Rng rng(0);
                        check_gradients(backend, rng);
                        fit(backend, steps, rng);
                      });
}
