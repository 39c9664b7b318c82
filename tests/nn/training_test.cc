// What surrounds a training loop: batches, checkpoints, the progress bar and plots.

#include <algorithm>
#include <cmath>

#include "scratch.h"
#include "testing.h"
#include "weft/io/file.h"

using namespace weft;
using namespace weft::testing;
using detail::read_file;

namespace {

using Rows = std::vector<int64_t>;

Tensor counting(int64_t count) { return evaluate(arange(Graph(), count)); }

std::vector<Rows> epoch_of(nn::Batches& batches) {
  std::vector<Rows> epoch;
  for (const std::vector<Tensor>& batch : batches) epoch.push_back(batch[0].to_vector<int64_t>());
  return epoch;
}

/// A run with every kind of state.
struct Run {
  Rng rng;
  nn::Sequential model{nn::Linear(3, 8, rng), nn::BatchNorm(8), nn::Dropout(0.5, rng), nn::Linear(8, 3, rng)};
  optim::AdamW adam{model.parameters(), {}, {.schedule = optim::cosine_decay(9), .accumulate = 2}};
  nn::Batches batches;
  nn::Checkpoint checkpoint{{"model", model}, {"optimizer", adam}, {"data", batches}};
  Value x = Graph().input("x", f32, {"batch", 3});
  Program step = compile({x}, {}, {.updates = adam.minimize(mse_loss(model(x), x))});

  explicit Run(uint64_t seed) : rng(seed), batches({Rng(9).normal({11, 3})}, {.size = 4, .seed = seed}) {}
  /// The bytes of the checkpoint after some more steps.
  std::string advance(int steps, const std::string& path) {
    while (steps-- > 0) step(batches.next());
    checkpoint.save(path);
    return read_file(path);
  }
};

}  // namespace

TEST_CASE("batches: in order, the last is short or is left out") {
  nn::Batches all({counting(5)}, {.size = 2, .shuffle = false});
  CHECK(epoch_of(all) == std::vector<Rows>{{0, 1}, {2, 3}, {4}});
  CHECK(all.per_epoch() == 3);
  CHECK(all.epoch() == 1);
  all.next();
  CHECK(epoch_of(all) == std::vector<Rows>{{2, 3}, {4}});
  nn::Batches whole({counting(5)}, {.size = 2, .shuffle = false, .drop_last = true});
  CHECK(epoch_of(whole) == std::vector<Rows>{{0, 1}, {2, 3}});
  CHECK(whole.per_epoch() == 2);
}

TEST_CASE("batches: each epoch has each row once, in an order that the seed decides, and tensors stay aligned") {
  const auto made = [](uint64_t seed) {
    return nn::Batches({counting(50), counting(50).to(f32)}, {.size = 50, .seed = seed});
  };
  nn::Batches batches = made(1);
  const std::vector<Tensor> first = batches.next();
  const Rows order = first[0].to_vector<int64_t>();
  CHECK(std::ranges::is_permutation(order, counting(50).to_vector<int64_t>()));
  CHECK(order == first[1].to_vector<int64_t>());
  CHECK(order != batches.next()[0].to_vector<int64_t>());
  CHECK(order == made(1).next()[0].to_vector<int64_t>());
  CHECK(order != made(2).next()[0].to_vector<int64_t>());
}

TEST_CASE("batches: data that cannot be cut is refused") {
  check_mentions(error_of([] { nn::Batches({counting(3), counting(4)}); }), {"i64[3] and i64[4] differ"});
  check_mentions(error_of([] { nn::Batches({counting(0)}); }), {"has no rows"});
  check_mentions(error_of([] { nn::Batches({counting(3)}, {.drop_last = true}); }), {"do not fill one batch of 32"});
}

TEST_CASE("checkpoints: a run resumed at any step ends with the bytes of an unbroken one") {
  const Scratch scratch;
  const std::string unbroken = Run(0).advance(8, scratch / "unbroken");
  CHECK(!Run(0).checkpoint.resume(scratch / "broken"));
  for (int stop = 0; stop < 8; ++stop) {
    CHECK(Run(0).advance(stop, scratch / "broken") != unbroken);
    Run resumed(1);
    CHECK(resumed.checkpoint.resume(scratch / "broken"));
    CHECK(resumed.advance(8 - stop, scratch / "broken") == unbroken);
  }
}

TEST_CASE("checkpoints: a file that does not fit is refused, and changes nothing") {
  const Scratch scratch;
  const std::string other = Run(1).advance(2, scratch / "other");
  Run run(0);
  const std::string before = run.advance(0, scratch / "before");
  const auto error_with = [&](const NamedTensors& tensors, const Metadata& metadata) {
    save_safetensors(scratch / "file", tensors, metadata);
    return error_of([&] { run.checkpoint.resume(scratch / "file"); });
  };
  Safetensors file = load_safetensors(scratch / "other");
  CHECK(file.metadata == Metadata{{"weft.checkpoint", "2"}});
  check_mentions(error_with(file.tensors, {}), {"it is not a checkpoint"});
  check_mentions(error_with(file.tensors, {{"weft.checkpoint", "3"}}), {"of version 3"});
  file.tensors.erase("optimizer.3.exp_avg");
  check_mentions(error_with(file.tensors, file.metadata), {"missing: optimizer.3.exp_avg"});
  check_mentions(error_of([&] { run.checkpoint.resume(scratch.write("cut", other.substr(0, other.size() - 1))); }),
                 {"cannot read"});
  CHECK(run.advance(0, scratch / "after") == before);
}

TEST_CASE("checkpoints: they hold every dtype") {
  const Scratch scratch;
  for (const DType dtype : all_dtypes) {
    const Tensor values = Rng(0).normal({2, 3}, 0, 9, c128).to(dtype);
    const Parameter restored(Tensor(dtype, {2, 3}));
    nn::Checkpoint{{"p", Parameter(values)}}.save(scratch / "file");
    nn::Checkpoint{{"p", restored}}.load(scratch / "file");
    check_close(restored.value(), values, 0);
  }
}

TEST_CASE("progress: a file gets one line for a bar, full or not") {
  const Scratch scratch;
  std::FILE* file = std::fopen((scratch / "log").c_str(), "w");
  for (const int64_t steps : {2, 4}) {
    nn::Progress progress("100%s", steps, file);
    progress.advance(1);
    progress.advance(2);
  }
  std::fclose(file);
  const std::string log = read_file(scratch / "log");
  check_mentions(log,
                 {"100%s [####################] 2/2, loss 1.5, ", "s\n100%s [##########          ] 2/4, loss 1.5, "});
  CHECK(std::ranges::count(log, '\n') == 2);
}

TEST_CASE("plots: curves span the frame, what cannot be drawn leaves a gap, and names stay text") {
  const Scratch scratch;
  const auto drawn = [&](const std::vector<nn::Curve>& curves, const nn::PlotOptions& options = {}) {
    nn::save_plot(scratch / "plot.svg", curves, options);
    return read_file(scratch / "plot.svg");
  };
  check_mentions(drawn({{"<a> & b", {2, 1, 0}}}), {"d='M80.0 40.0h0L360.0 220.0L640.0 400.0'", ">&lt;a&gt; &amp; b<"});
  check_mentions(drawn({{"", {100, 10, 0, NAN, 1}}}, {.log_y = true}),
                 {"d='M80.0 40.0h0L220.0 220.0M640.0 400.0h0'", ">10<"});
  for (const std::vector<double>& y : std::vector<std::vector<double>>{{}, {5}, {INFINITY}, {-1e308, 1e308}}) {
    CHECK(drawn({{"", y}}).find("nan") == std::string::npos);
  }
  check_mentions(error_of([&] { drawn({{"a", {1, 2}, {1}}}); }), {"has 1 of x, but 2 of y"});
}
