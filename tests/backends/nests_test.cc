#include <cstdlib>
#include <fstream>

#include "backends/random_nests.h"
#include "testing.h"
#include "weft/backends/machine/target.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("random nests agree between machine code, the interpreter, and no fusion") {
  const char* given = std::getenv("WEFT_RANDOM_GRAPHS");  // NOLINT(concurrency-mt-unsafe)
  for (uint64_t seed = 0; seed < (given != nullptr ? std::stoull(given) : 400); ++seed) {
    CAPTURE(seed);
    const RandomNests nests(seed);
    const std::vector<Tensor> expected =
        nests.run({.backend = Backend::cpu, .threads = 1, .optimizations = Optimizations::none()});
    const auto threads = static_cast<int>(1 + seed / 6 % 3);
    nests.check({.backend = Backend::cpu, .threads = threads}, expected);
    nests.check({.backend = Backend::cpu, .threads = threads, .optimizations = {.machine_code = false}}, expected);
  }
}

TEST_CASE("the distances of k-means, and their gradient, never hold the differences") {
  const Graph graph;
  const Value points = graph.input("points", f32, {2000, 16}), centres = graph.input("centres", f32, {500, 16});
  const auto with_gradient = [&](const Value& distances) {
    return compile({points, centres}, {grad(sum(sqrt(distances)), centres)});
  };
  Program plain = with_gradient(sum(square(unsqueeze(points, {1}) - centres), 2));
  Program by_product =
      with_gradient(sum(square(points), 1, true) - 2 * linear(points, centres) + sum(square(centres), 1));
  const std::vector<Tensor> batch{Rng(0).normal({2000, 16}), Rng(1).normal({500, 16})};
  check_close(plain(batch)[0], by_product(batch)[0], 1e-4);
  CHECK(plain.plan(batch).arena_bytes <= 2 * 2000 * 500 * 4);
}

TEST_CASE("a plan shows its fused loops, and a profile and an error name the user's lines in them") {
  const Graph graph;
  const Value x = graph.input("x", f32, {50, 8}), first = graph.input("first", i64, {6}),
              second = graph.input("second", i64, {6});
  const Value a = gather(x, first);
  const int line = __LINE__ + 1;
  const Value b = embedding(second, x);
  Program program = compile({x, first, second}, {sum(exp(a - b), 1)}, {.backend = Backend::cpu});
  std::vector<Tensor> batch{Tensor(f32, {50, 8}), Tensor(i64, {6}), Tensor(i64, {6})};
  const std::string place = "nests_test.cc:" + std::to_string(line);
  CHECK(program.plan(batch).kernels.size() == 1);
  check_mentions(program.plan(batch).text, {"for i0 < 6, i1 < 8:", "= exp(v", "y0[i0] add= v"});
  check_mentions(program.profile(batch, 1).table(), {"embedding", place});
  batch[2].set(5, 50);
  check_mentions(error_of([&] { program(batch); }), {"embedding: the index 50", place});
}

TEST_CASE("a fused loop is machine code, and no page is both writable and executable") {
  const auto executable_bytes = [] {
    std::ifstream maps("/proc/self/maps");
    uint64_t total = 0;
    for (std::string line; std::getline(maps, line);) {
      CHECK(line.find(" rwx") == std::string::npos);
      if (line.find(" r-x") != std::string::npos)
        total += std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
    }
    return total;
  };
  const uint64_t before = executable_bytes();
  const Value x = Graph().input("x", f32, {1000});
  Program program = compile({x}, {sqrt(x * x + 1) / x - x * 3}, {.backend = Backend::cpu, .threads = 1});
  program(Tensor(f32, {1000}));
  CHECK((executable_bytes() > before) == (detail::machine::host_target() != nullptr));
}

TEST_CASE("a small whole power, and its derivatives, are products") {
  const Value x = Graph().input("x", f64, {3});
  const Value y = sum(pow(x, 5) + pow(x, -2)), slope = grad(y, x);
  Program program = compile({x}, {y, slope, grad(sum(slope), x)});
  const Tensor at = doubles({-2, 0.5, 1});
  CHECK(program.plan({at}).text.find("pow") == std::string::npos);
  check_close(program(at)[2], doubles({-160 + 0.375, 2.5 + 96, 26}), 1e-14);
}
