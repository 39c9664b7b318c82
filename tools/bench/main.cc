// Times training steps by the method of tools/peers/workloads.py, and prints the same JSON lines.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "dynamics.h"
#include "workloads.h"

namespace {

using namespace weft;

constexpr int checked_steps = 5, rounds = 10;
constexpr double round_seconds = 0.15;

struct Options {
  std::vector<std::string> workloads = bench::workload_names();
  CompileOptions compile;
  std::string dtype = "float32";
  bool mixed_precision = false, plan = false, profile = false;
};

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// The median of all rounds but the first.
double seconds_per_step(const std::function<double()>& step) {
  std::vector<double> times;
  for (int round = 0; round < rounds; ++round) {
    const double start = now();
    double count = 0;
    for (; now() - start < round_seconds; ++count) step();
    if (round > 0) times.push_back((now() - start) / count);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// Attention counts as a product, and so does the packing of operands.
double share_outside_products(const Profile& profile) {
  const std::array words{"matmul", "linear", "product", "pack", "conv", "winograd", "attention"};
  double all = 0, other = 0;
  for (const Profile::Event& event : profile.events) {
    all += event.duration_us;
    const auto is_in_name = [&](const char* word) { return event.kernel.name.find(word) != std::string::npos; };
    if (std::ranges::none_of(words, is_in_name)) other += event.duration_us;
  }
  return other / all;
}

void measure(const std::string& name, const Options& options) {
  const double start = now();
  const bench::Workload workload = bench::make_workload(name, parse_dtype(options.dtype));
  Program program = workload.compile_step(options.compile, options.mixed_precision);
  Tensor loss(parse_dtype(options.dtype), {});
  const auto step = [&] {
    program.run(workload.batch, {&loss, 1});
    return loss.item<double>();
  };
  std::vector<double> losses{step()};
  const double first_step = now() - start;
  while (losses.size() < checked_steps) losses.push_back(step());

  const nlohmann::ordered_json row{
      {"workload", name},
      {"peer", "weft"},
      {"step_us", std::round(seconds_per_step(step) * 1e7) / 10},
      {"first_step_s", std::round(first_step * 1e3) / 1e3},
      {"other_share", std::round(100 * share_outside_products(program.profile(workload.batch, 20))) / 100},
      {"losses", losses}};
  std::cout << row.dump() << '\n' << std::flush;
  if (options.plan) std::cerr << program.plan(workload.batch).text;
  if (options.profile) std::cerr << program.profile(workload.batch, 50).table();
}

/// Calls a Program as a solver would. The models have one or two inputs, and up to three outputs.
template <class T>
double seconds_per_call(Program& program, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) {
  const T *x = inputs[0].data<T>().data(), *u = inputs.back().data<T>().data();
  T *y = outputs[0].data<T>().data(), *a = outputs[outputs.size() / 2].data<T>().data(),
    *b = outputs.back().data<T>().data();
  constexpr int calls = 100;
  return seconds_per_step([&, count = outputs.size()] {
           for (int k = 0; k < calls; ++k) {
             count == 1   ? program.call({x}, {y})
             : count == 2 ? program.call({x, u}, {y, a})
                          : program.call({x, u}, {y, a, b});
           }
           return 0;
         }) /
         calls;
}

/// Prints the name, the microseconds of a call, the checksum, and the milliseconds from an empty graph to a result.
void measure_dynamics(const std::string& name, Options options) {
  options.compile.threads = 1;
  const double start = now();
  const bench::Dynamics model = bench::make_dynamics(name);
  Program program = compile(model.inputs, model.outputs, options.compile);
  std::vector<Tensor> results = program(model.point);
  const double first = now() - start;
  const double seconds = results[0].dtype() == f64 ? seconds_per_call<double>(program, model.point, results)
                                                   : seconds_per_call<float>(program, model.point, results);
  std::printf("%s %.3f %.12g %.1f\n", name.c_str(), seconds * 1e6, bench::checksum(results), first * 1e3);
  if (options.plan) std::cerr << program.plan(model.point).text;
  if (options.profile) std::cerr << program.profile(model.point, 50).table();
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Times the workloads of the benchmark", "weft-bench");
  const std::vector<std::string> dynamics = bench::dynamics_names();
  app.add_option("workloads", options.workloads, "By default, all training steps")
      ->check(CLI::IsMember(bench::workload_names()) | CLI::IsMember(dynamics));
  app.add_flag_callback(
      "--dynamics", [&] { options.workloads = dynamics; }, "Time all scalar models instead");
  app.add_option("--backend", options.compile.backend, "The backend to run on")->capture_default_str();
  app.add_option("--threads", options.compile.threads, "The most host threads to use")->check(CLI::PositiveNumber);
  app.add_option("--dtype", options.dtype, "Of the parameters and the data")->capture_default_str();
  app.add_flag("--mixed-precision", options.mixed_precision, "Take products in bfloat16");
  app.add_flag("--plan", options.plan, "Also print the plan, to standard error");
  app.add_flag("--profile", options.profile, "Also print the time by op, to standard error");
  Optimizations& on = options.compile.optimizations;
  const std::map<std::string, bool*> switches{{"simplify", &on.simplify},
                                              {"fold_constants", &on.fold_constants},
                                              {"fuse", &on.fuse},
                                              {"elide_views", &on.elide_views},
                                              {"in_place", &on.in_place},
                                              {"tile", &on.tile},
                                              {"regroup_products", &on.regroup_products},
                                              {"winograd", &on.winograd},
                                              {"machine_code", &on.machine_code},
                                              {"scalars", &on.scalars}};
  std::vector<std::string> without;
  app.add_option("--without", without, "An optimisation to switch off")
      ->allow_extra_args(false)
      ->check(CLI::IsMember(switches));
  CLI11_PARSE(app, argc, argv);
  for (const std::string& name : without) *switches.at(name) = false;
  for (const std::string& name : options.workloads)
    std::ranges::count(dynamics, name) > 0 ? measure_dynamics(name, options) : measure(name, options);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "weft-bench: " << error.what() << '\n';
    return 1;
  }
}
