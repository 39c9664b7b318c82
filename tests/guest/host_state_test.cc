// What belongs to the host program: its locale, its floating-point mode, its loggers and its exceptions.
#include <cfenv>
#include <clocale>
#include <fstream>
#include <locale>
#include <sstream>

#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include "scratch.h"
#include "trainer.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// All the kinds of text that Weft makes of numbers.
std::string texts(const Scratch& scratch) {
  const Tensor tensor = Tensor::full(f32, {1234}, 1234.5);
  const Value x = Graph().input("x", f32, {1234}), y = leaky_relu(x * 1234.5, 0.25);
  save_npy(scratch / "a.npy", tensor);
  save_safetensors(scratch / "a.safetensors", {{"a", tensor}});
  const Profile profile{{{{"add", "cpu"}, "add", "", 1234.5, 2345.5}}, 1};
  std::ostringstream text;
  text << to_string(y) << to_dot({y}) << to_string(compile({x}, {y}).plan({tensor})) << profile.table()
       << profile.chrome_trace() << error_of([&] { dropout(x, 1234.5, Rng(0)); })
       << to_string(load_npy(scratch / "a.npy")) << to_string(load_safetensors(scratch / "a.safetensors").tensors["a"])
       << std::ifstream(scratch / "a.npy").rdbuf() << std::ifstream(scratch / "a.safetensors").rdbuf();
  return text.str();
}

/// Rounding shows in thirds, and flushing to zero in a subnormal.
std::vector<float> probe_arithmetic() {
  const volatile float one = 1, smallest_normal = std::numeric_limits<float>::min();
  return {one / 3, -one / 3, smallest_normal / 2 * 2, static_cast<float>(std::fegetround())};
}

}  // namespace

TEST_CASE("the host's locale changes no text, and stays as it was") {
  const Scratch scratch;
  const std::string expected = texts(scratch), german = scratch / "de_DE";
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (std::system(("localedef -i de_DE -f ISO-8859-1 '" + german + "'").c_str()) != 0) {
    MESSAGE("skipped: this machine cannot make a German locale");
    return;
  }
  setenv("LOCPATH", (scratch / "").c_str(), 1);
  const std::locale earlier = std::locale::global(std::locale("de_DE"));
  unsetenv("LOCPATH");
  const std::string got = texts(scratch), point = std::localeconv()->decimal_point;
  const std::string name = std::locale::global(earlier).name();
  CHECK(got == expected);
  CHECK(point == ",");
  CHECK(name == "de_DE");
}

TEST_CASE("the host's floating-point mode stays as it was") {
  for (const std::string& backend : host_backends()) {
    for (const int rounding : {FE_TOWARDZERO, FE_TONEAREST}) {
      INFO(backend);
      std::fesetround(rounding);
      const std::vector<float> before = probe_arithmetic();
      Trainer(backend, 1).train(1);
      CHECK(probe_arithmetic() == before);
    }
  }
}

TEST_CASE("the host's loggers hear nothing of Weft, and stay as they were") {
  std::ostringstream heard;
  const auto own = std::make_shared<spdlog::logger>("weft", std::make_shared<spdlog::sinks::ostream_sink_st>(heard));
  const auto earlier = spdlog::default_logger();
  spdlog::set_default_logger(own);
  own->set_level(spdlog::level::trace);
  Trainer(Backend::automatic, 1).train(1);
  std::vector<std::shared_ptr<spdlog::logger>> registered;
  spdlog::apply_all([&](const auto& logger) { registered.push_back(logger); });
  CHECK(registered == std::vector{own});
  CHECK(spdlog::default_logger() == own);
  CHECK(own->level() == spdlog::level::trace);
  CHECK(heard.str().empty());
  spdlog::set_default_logger(earlier);
}

TEST_CASE("a run that throws leaves weights, optimizer state and random numbers as they were") {
  struct HostError {};
  bool throws = false;
  KernelRegistry kernels = default_kernels();
  kernels.add("erf", Backend::cpu, Layout::row_major, {f32}, {[&](KernelSetup& /*setup*/) -> Launch {
                return [&](const KernelCall& call) {
                  if (throws) throw HostError{};
                  *call.output<float>() = std::erf(*call.input<float>(0));
                };
              }});

  const auto train = [&](bool with_failures) {
    const Rng rng(0);
    const nn::Linear layer(4, 3, rng);
    const optim::Adam adam(layer.parameters(), {.lr = 0.1});
    const Graph graph;
    const Value x = graph.input("x", f32, {2, 4}), labels = graph.input("labels", i64, {2});
    const Value loss = cross_entropy(layer(dropout(x, 0.5, rng)), labels);
    Program step = compile({x, labels}, {erf(loss)}, {.updates = adam.minimize(loss), .kernels = kernels});
    const Tensor batch = rng.normal({2, 4}), good = Tensor::from<int64_t>({0, 2}), bad = Tensor::from<int64_t>({0, 3});
    for (int k = 0; k < 3; ++k) {
      step(batch, good);
      if (!with_failures) continue;
      CHECK_THROWS_AS(step(batch, bad), Error);
      throws = true;
      CHECK_THROWS_AS(step(batch, good), HostError);
      throws = false;
    }
    return layer.weight.value();
  };
  check_close(train(true), train(false), 0);
}
