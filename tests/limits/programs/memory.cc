// Prints the most resident memory of one job, in bytes: `memory JOB FILE`.

#include <iostream>

#include <sys/resource.h>

#include <weft/weft.h>

using namespace weft;

namespace {

struct Large : nn::Module {
  Parameter weight{Tensor::full(f32, {50'000'000}, 1)};
  void members(nn::Members& m) override { m("weight", weight); }
};

void move_parameters(const std::string& path) {
  const Large model;
  model.save_weights(path);
  model.load_weights(path);
  const nn::Checkpoint checkpoint{{"model", model}};
  checkpoint.save(path);
  checkpoint.load(path);
}

/// The likelihood of a Gaussian process and its gradient, for each number of points up to 600.
void gain_points(int64_t first) {
  const Graph graph;
  const Value x = graph.input("x", f64, {"n"}), scale = graph.read(Parameter(Tensor::full(f64, {}, 1)));
  const Value factor = cholesky(exp(-scale * square(unsqueeze(x, {1}) - x)) + eye(graph, "n", f64));
  Program program = compile({x}, {grad(sum(square(triangular_solve(factor, x))), scale)});
  for (int64_t count = first; count <= 600; ++count) program(Rng(0).normal({count}, 0, 1, f64));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::string job = argc == 3 ? argv[1] : "";
    job == "parameters" ? move_parameters(argv[2]) : gain_points(std::stoi(job));
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::cout << usage.ru_maxrss * 1024 << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
