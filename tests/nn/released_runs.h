// The runs behind the checkpoints in fixtures/, which programs/write_checkpoints.cc wrote with Weft 0.1.0.
#pragma once

#include <weft/weft.h>

namespace weft::testing {

/// Four optimizers train one layer each. After three runs, the one that accumulates is half way through a step.
struct ReleasedRun {
  DType dtype;
  Rng rng{5};
  nn::Linear a{3, 4, rng, {.dtype = dtype}}, b{4, 4, rng, {.dtype = dtype}}, c{4, 4, rng, {.dtype = dtype}},
      d{4, 3, rng, {.dtype = dtype}};
  nn::BatchNorm norm{4, {.affine = false, .dtype = dtype}};
  optim::Adam adam{a.parameters(), {.lr = 0.02, .epsilon = 1e-3}};
  optim::AdamW adamw{
      b.parameters(), {.lr = 0.02, .epsilon = 1e-3}, {.schedule = optim::cosine_decay(9), .accumulate = 2}};
  optim::SGD sgd{c.parameters(), {.lr = 0.01, .momentum = 0.9}, {.clip_norm = 1}};
  optim::RMSprop rmsprop{d.parameters(), {.alpha = 0.9, .epsilon = 1e-3, .momentum = 0.5, .centered = true}};
  nn::Batches batches{{rng.normal({20, 3}, 0, 1, dtype)}, {.size = 8, .seed = 1}};
  nn::Checkpoint checkpoint{{"a", a},         {"b", b},       {"c", c},
                            {"d", d},         {"norm", norm}, {"adam", adam},
                            {"adamw", adamw}, {"sgd", sgd},   {"rmsprop", rmsprop},
                            {"data", batches}};

  void train(int runs) {
    const Value x = Graph().input("x", dtype, {"batch", 3});
    const Value loss = sum(square(d(tanh(c(tanh(b(norm(tanh(a(x)))))))) - x));
    const Updates updates = adam.minimize(loss) + adamw.minimize(loss) + sgd.minimize(loss) + rmsprop.minimize(loss);
    Program step = compile({x}, {}, {.updates = updates});
    while (runs-- > 0) step(batches.next());
  }
};

}  // namespace weft::testing
