// Checkpoints of earlier versions, and the life of what a checkpoint holds.
#include "released_runs.h"
#include "scratch.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

template <class T, class Use>
void check_refuses_after_move(T object, const Use& use) {
  const T taker = std::move(object);
  // NOLINTNEXTLINE(bugprone-use-after-move): that is the fault under test.
  check_mentions(error_of([&] { use(object); }), {"has been moved from"});
}

}  // namespace

TEST_CASE("checkpoints: those of version 1 open whole, and training goes on as it did") {
  for (const DType dtype : {f32, f16}) {
    const auto path = [&](const char* runs) {
      return fixture("nn/fixtures/checkpoint_1_" + to_string(dtype) + "_after_" + runs + ".safetensors");
    };
    ReleasedRun run{dtype};
    const auto check_holds = [&](const std::string& file, double tolerance) {
      const NamedParameters listed = run.checkpoint.state();
      const std::map<std::string, Parameter> state(listed.begin(), listed.end());
      for (const auto& [name, stored] : load_safetensors(file).tensors) {
        INFO(name);
        check_close(state.at(name).value().to(f64), stored.to(f64), tolerance);
      }
    };
    CHECK(run.checkpoint.resume(path("3")));
    check_holds(path("3"), 0);
    run.train(3);
    check_holds(path("6"), dtype == f32 ? 1e-5 : 2e-2);
  }
  check_mentions(error_of([] {
                   ReleasedRun{f32}.checkpoint.load(fixture("nn/fixtures/checkpoint_1_float16_after_3.safetensors"));
                 }),
                 {"a.weight is f16[4, 3], not f32[4, 3]"});
}

TEST_CASE("checkpoints: they hold what their parts hold now") {
  const Scratch scratch;
  const Rng rng(0);
  nn::Linear layer(2, 2, rng);
  optim::SGD sgd(layer.parameters());
  const nn::Checkpoint checkpoint{{"layer", layer}, {"sgd", sgd}, {"copy", nn::clone(layer)}};
  const auto saved = [&](const std::string& name) {
    checkpoint.save(scratch / "file");
    return load_safetensors(scratch / "file").tensors.at(name);
  };
  check_close(saved("copy.weight"), layer.weight.value(), 0);
  layer.weight = Parameter(rng.normal({2, 2}));
  check_close(saved("layer.weight"), layer.weight.value(), 0);
  layer = nn::Linear(2, 3, rng);
  sgd = optim::SGD(layer.parameters(), {.lr = 7});
  check_close(saved("layer.weight"), layer.weight.value(), 0);
  CHECK(saved("sgd.lr").item<double>() == 7);

  nn::Linear moved = std::move(layer);
  const Tensor expected = moved.weight.value();
  moved.weight = Parameter(Tensor(f32, {3, 2}));
  checkpoint.load(scratch / "file");
  check_close(moved.weight.value(), expected, 0);
}

TEST_CASE("checkpoints: resuming in a folder that is not there is an error") {
  const Scratch scratch;
  const nn::Checkpoint checkpoint{{"rng", Rng(0)}};
  check_mentions(error_of([&] { checkpoint.resume(scratch / "runs/file"); }), {"there is no folder", "runs"});
  scratch.enter();
  CHECK(!checkpoint.resume("file"));
}

TEST_CASE("nn: what has been moved from says so") {
  const Scratch scratch;
  const Rng rng(0);
  const Parameter weight(Tensor(f32, {2, 2}));
  const Value x = Graph().read(weight);
  const nn::Batches batches({Tensor(f32, {4})});
  check_refuses_after_move(batches, [](nn::Batches& moved) { moved.next(); });
  check_refuses_after_move(batches, [](const nn::Batches& moved) { moved.per_epoch(); });
  check_refuses_after_move(nn::Sequential{relu}, [&](const auto& moved) { moved(x); });
  check_refuses_after_move(nn::LayerNorm(2), [&](const auto& moved) { moved(x); });
  check_refuses_after_move(nn::Dropout(0.5, rng), [&](const auto& moved) { moved(x); });
  check_refuses_after_move(nn::GRU(2, 2, rng), [&](const auto& moved) { moved(x); });
  check_refuses_after_move(nn::Linear(2, 2, rng), [](const auto& moved) { moved.state_dict(); });
  check_refuses_after_move(optim::Adam({weight}), [&](const auto& moved) { (void)moved.minimize(sum(x)); });
  check_refuses_after_move(optim::LBFGS({weight}), [&](const auto& moved) { moved.loss_and_gradients(sum(x)); });
  check_refuses_after_move(nn::Checkpoint{{"weight", weight}},
                           [&](const auto& moved) { moved.save(scratch / "file"); });
}
