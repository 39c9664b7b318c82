#include <iostream>

#include <CLI/CLI.hpp>

#include "commands.h"

namespace {

int run(int argc, char** argv) {
  using namespace weft;
  CLI::App app("Graph-level automatic differentiation for small models", "weft");
  app.require_subcommand(1);
  app.set_version_flag("--version", WEFT_VERSION);

  CompileOptions options;
  CLI::App* eval = app.add_subcommand("eval", "Answer JSON requests, one a line, from standard input");
  eval->add_option("--backend", options.backend, "The backend to run on")->capture_default_str();
  eval->add_option("--threads", options.threads, "The most host threads to use")->check(CLI::PositiveNumber);
  eval->add_flag("--strict", options.strict, "Refuse a request where an op would fall back");
  eval->add_flag_callback(
      "--no-optimizations", [&] { options.optimizations = Optimizations::none(); }, "Run each node's own kernel");
  eval->add_flag("--allow-tf32", options.allow_tf32, "Let cuda round the operands of products to TF32");
  bool compile_only = false;
  eval->add_flag("--compile-only", compile_only, "With --backend cuda, compile the kernels for sm_90 and run nothing");
  eval->callback([&] {
    compile_only ? tool::compile_requests(std::cin, std::cout, options)
                 : tool::serve_requests(std::cin, std::cout, options);
  });

  std::string backend, name;
  CLI::App* kernels = app.add_subcommand("kernels", "List the registered kernels");
  kernels->add_option("name", name, "Only those of this op");
  kernels->add_option("--backend", backend, "Only those of this backend");
  kernels->callback([&] { tool::list_kernels(std::cout, backend, name); });

  app.add_subcommand("devices", "List what each backend can use on this machine")->callback([] {
    tool::list_devices(std::cout);
  });

  CLI11_PARSE(app, argc, argv);
  require(std::cout.flush().good(), "cannot write to standard output");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "weft: " << error.what() << '\n';
    return 1;
  }
}
