// Whole jobs that no example covers, written with the public API alone.
#include "scratch.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

nn::Sequential mlp(int64_t in, int64_t out, const Rng& rng) {
  return {nn::Linear(in, 32, rng), tanh, nn::Linear(32, 32, rng), tanh, nn::Linear(32, out, rng)};
}

struct Vae : nn::Module {
  nn::Sequential encoder, decoder;

  explicit Vae(const Rng& rng)
      : encoder{nn::Conv2d(1, 3, 4, rng, {.stride = 2, .padding = 1}),
                [](const Value& x) { return leaky_relu(x, 0.2); }, [](const Value& x) { return flatten(x, 1); },
                nn::Linear(12, 4, rng)},
        decoder{nn::Linear(2, 12, rng), gelu,
                [](const Value& x) {
                  return reshape(x, {-1, 3, 2, 2});
                },
                nn::ConvTranspose2d(3, 1, 4, rng, {.stride = 2, .padding = 1})} {}
  void members(nn::Members& m) override {
    m("encoder", encoder);
    m("decoder", decoder);
  }
  Value loss(const Value& x, const Value& noise) const {
    const Values code = split(encoder(x), {2, 2}, 1);
    const Value &mean = code[0], &log_variance = code[1];
    const Value logits = decoder(mean + noise * exp(log_variance / 2));
    return bce_with_logits(logits, x, LossReduction::sum) +
           sum(square(mean) + exp(log_variance) - log_variance - 1) / 2;
  }
};

}  // namespace

TEST_CASE("jobs: an actor and a critic with target networks find the best policy and its value") {
  const Rng rng(0);
  nn::Sequential actor = mlp(1, 1, rng), critic = mlp(2, 1, rng);
  actor.append(tanh);
  const nn::Sequential target_actor = nn::clone(actor), target_critic = nn::clone(critic);
  const optim::StepOptions slowing{.schedule = optim::linear_decay(1500)};
  const optim::Adam actor_adam(actor.parameters(), {.lr = 3e-3}, slowing),
      critic_adam(critic.parameters(), {.lr = 1e-2}, slowing);
  const auto worth = [](const nn::Sequential& net, const Value& s, const Value& a) { return net(concat({s, a}, 1)); };

  // An action moves a point, and earns 1 less the square of where it lands. The best is to go to 0, which is worth 2.
  const Graph g;
  const Value state = g.input("state", f32, {"batch", 1}), action = g.input("action", f32, {"batch", 1});
  const Value next = (state + action) / 2, reward = 1 - square(state + action);
  const Value critic_loss =
      mse_loss(worth(critic, state, action), reward + 0.5 * worth(target_critic, next, target_actor(next)));
  const Value policy_worth = worth(nn::frozen(critic), state, actor(state));
  Program learn =
      compile({state, action}, {},
              {.updates = critic_adam.minimize(critic_loss) + actor_adam.minimize(-mean(policy_worth)) +
                          nn::follow(g, target_actor, actor, 0.05) + nn::follow(g, target_critic, critic, 0.05)});
  for (int k = 0; k < 1500; ++k) learn(rng.uniform({32, 1}, -1, 1), rng.uniform({32, 1}, -1, 1));

  const std::vector<Tensor> found =
      compile({state}, {actor(state), policy_worth})(Tensor::from<float>({-0.5, 0.3}, {2, 1}));
  check_close(found[0], Tensor::from<float>({0.5, -0.3}, {2, 1}), 0.1);
  check_close(found[1], Tensor::full(f32, {2, 1}, 2), 0.05);
}

TEST_CASE("jobs: a GAN with a gradient penalty finds the mean and the spread of its data") {
  const Rng rng(0);
  const nn::Linear generator(2, 2, rng);
  const nn::Sequential critic = mlp(2, 1, rng);
  const optim::Adam generator_adam(generator.parameters(), {.lr = 0.03, .beta1 = 0},
                                   {.schedule = optim::linear_decay(400)});
  const optim::Adam critic_adam(critic.parameters(), {.lr = 5e-3, .beta1 = 0});

  const Graph g;
  const Value data = g.input("data", f32, {"batch", 2}), fake = generator(random_normal(g, rng, {64, 2}));
  const Value between = fake + random_uniform(g, rng, {64, 1}) * (data - fake);
  const Value penalty = mean(square(relu(norm(grad(critic(between), between), 1) - 1)));
  Program judge =
      compile({data}, {}, {.updates = critic_adam.minimize(mean(critic(fake) - critic(data)) + 5 * penalty)});
  Program forge = compile({}, {}, {.updates = generator_adam.minimize(-mean(critic(fake)))});
  for (int k = 0; k < 400; ++k) {
    for (int turn = 0; turn < 4; ++turn) judge(rng.normal({64, 2}, 2, 0.8));
    forge();
  }
  check_close(generator.bias.value(), Tensor::full(f32, {2}, 2), 0.1);
  check_close(evaluate(norm(g.read(generator.weight), 1)), Tensor::full(f32, {2}, 0.8), 0.15);
}

TEST_CASE("jobs: a VAE ported from PyTorch with its weights trains as it does there") {
  const Vae vae(Rng(0));
  vae.load_state_dict(load_safetensors(fixture("nn/fixtures/vae.safetensors")).tensors);
  const Graph g;
  const Value x = g.input("x", f32, {"batch", 1, 4, 4}), noise = g.input("noise", f32, {"batch", 2});
  const Value loss = vae.loss(x, noise);
  Program step = compile({x, noise}, {loss}, {.updates = optim::Adam(vae.parameters(), {.lr = 0.01}).minimize(loss)});

  NamedTensors recorded = load_safetensors(fixture("nn/fixtures/vae_steps.safetensors")).tensors;
  std::vector<float> losses(10);
  for (float& each : losses) each = step(recorded["x"], recorded["noise"])[0].item<float>();
  check_close(Tensor::from(losses), recorded["losses"]);
}
