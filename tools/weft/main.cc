#include <iostream>

#include <CLI/CLI.hpp>

#include "commands.h"

namespace weft::tool {
namespace {

enum Status : uint8_t { success, error, wrong_usage, check_failed };

constexpr const char* statuses = "Exit status: 0 success, 1 an error, 2 wrong usage, 3 gradcheck found a fault.";

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", WEFT_VERSION);
    app_.footer(statuses);
    add_show();
    add_run();
    add_gradcheck();
    add_profile();
    add_convert();
    add_eval();
    add_lists();
  }

  Status run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& problem) {
      return app_.exit(problem) == 0 ? success : wrong_usage;
    }
    require(std::cout.flush().good(), "cannot write to standard output");
    return status_;
  }

 private:
  /// A flag that may be repeated, with one argument each time.
  template <class List>
  static CLI::Option* add_list(CLI::App* command, const char* name, List& list, const char* form, const char* help) {
    return command->add_option(name, list, help)->allow_extra_args(false)->option_text(form);
  }

  CLI::App* add_model_command(const char* name, const char* description, const std::string& example) {
    CLI::App* command = app_.add_subcommand(name, description);
    command->footer("Example: " + example + "\n" + statuses);
    command->add_option("model", model_.path, "An .onnx file, or a saved graph")->required();
    for (CLI::Option* option :
         {add_list(command, "--value", model_.values, "NAME",
                   "Take this value in place of the outputs; may be repeated"),
          add_list(command, "--gradient", model_.gradients, "Y X", "Add the output dY/dX, the gradient of Y's sum"),
          add_list(command, "--constant", model_.constants, "NAME=FILE", "Fix an ONNX input to an .npy file's tensor"),
          add_list(command, "--shape", model_.shapes, "NAME=SIZES", "Declare an ONNX input anew: x=batch,3,224,224"),
          command->add_option("--max-steps", model_.max_steps,
                              "The most steps of an ONNX Loop without a trip count")}) {
      option->group("Changing the model");
    }
    return command;
  }

  void add_inputs(CLI::App* command) {
    add_list(command, "-i,--input", inputs_.files, "[NAME=]FILE",
             "An .npy file for an input, or a .safetensors for many");
  }

  void add_made_up_inputs(CLI::App* command) {
    add_inputs(command);
    add_list(command, "--size", inputs_.sizes, "NAME=N", "A named size of inputs that are made up; 2 by default");
    command->add_option("--seed", inputs_.seed, "For the inputs that are made up");
  }

  void add_compile_options(CLI::App* command) {
    command->add_option("--backend", compile_.backend, "The backend to run on")->capture_default_str();
    command->add_option("--threads", compile_.threads, "The most host threads to use")->check(CLI::PositiveNumber);
    command->add_flag("--strict", compile_.strict, "Refuse to run where an op would fall back");
    command->add_flag_callback(
        "--no-optimizations", [&] { compile_.optimizations = Optimizations::none(); }, "Run each node's own kernel");
    command->add_flag("--allow-tf32", compile_.allow_tf32, "Let cuda round the operands of products to TF32");
  }

  void add_show() {
    CLI::App* command =
        add_model_command("show", "Describe a model", "weft show model.onnx --dot | dot -Tsvg > model.svg");
    const auto add = [&](const char* name, Listing listing, const char* help) {
      return command->add_flag_callback(
          name, [this, listing] { listing_ = listing; }, help);
    };
    CLI::Option* values = add("--values", Listing::values, "List the values that have names");
    CLI::Option* nodes = add("--nodes", Listing::nodes, "List the nodes")->excludes(values);
    CLI::Option* dot = add("--dot", Listing::dot, "Write the graph for Graphviz")->excludes(values, nodes);
    add("--parameters", Listing::parameters, "List the parameters that training would change")
        ->excludes(values, nodes, dot);
    command->callback([&] { show_model(std::cout, load_model(model_), listing_); });
  }

  void add_run() {
    CLI::App* command = add_model_command("run", "Run a model once", "weft run model.onnx -i x.npy -o y.npy");
    add_inputs(command);
    command->add_option("-o,--output", output_,
                        "An .npy or .safetensors file, in place of printing the first elements");
    command->add_option("--save", saved_, "Save the model after the run, with its updates made");
    add_compile_options(command);
    command->callback([&] {
      const GraphModule model = load_model(model_);
      run_model(std::cout, model, given_inputs(model, inputs_.files), compile_, output_);
      if (!saved_.empty()) save_model(saved_, model);
    });
  }

  void add_gradcheck() {
    CLI::App* command = add_model_command("gradcheck", "Compare a model's derivatives with finite differences",
                                          "weft gradcheck model.onnx --size batch=3 --order 2");
    add_made_up_inputs(command);
    command->add_option("--order", check_.order, "The highest order")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    command->add_option("--tolerance", check_.tolerance, "The relative error allowed")->capture_default_str();
    command->add_option("--backend", check_.backend, "The backend to check")->capture_default_str();
    command->callback([&] {
      const GraphModule model = load_model(model_);
      check_.seed = inputs_.seed;
      if (!check_model(std::cout, model, given_or_made_up_inputs(model, inputs_), check_)) status_ = check_failed;
    });
  }

  void add_profile() {
    CLI::App* command =
        add_model_command("profile", "Time a model, and each of its ops", "weft profile model.onnx --size batch=32");
    add_made_up_inputs(command);
    command->add_option("--runs", runs_, "How many runs to time")->check(CLI::Range(1, 100'000))->capture_default_str();
    command->add_option("--trace", output_, "A JSON file of the events, for Perfetto");
    add_compile_options(command);
    command->callback([&] {
      const GraphModule model = load_model(model_);
      profile_model(std::cout, model, given_or_made_up_inputs(model, inputs_), compile_, runs_, output_);
    });
  }

  void add_convert() {
    CLI::App* command = add_model_command("convert", "Write a model as ONNX, as C or as a saved graph",
                                          "weft convert energy.onnx forces.onnx --gradient energy positions");
    command->add_option("output", output_, "An .onnx file, a .c file, or else a saved graph")->required();
    add_list(command, "--size", inputs_.sizes, "NAME=N", "For C, the number of a named size");
    command->callback([&] { save_model(output_, load_model(model_), inputs_.sizes); });
  }

  void add_eval() {
    CLI::App* command = app_.add_subcommand("eval", "Answer JSON requests, one a line, from standard input");
    add_compile_options(command);
    command->add_option("--through", saved_, "Write each graph to this file, and run what is read back");
    command->add_flag("--compile-only", compile_only_,
                      "With --backend cuda, compile the kernels for sm_90 and run nothing");
    command->callback([&] {
      compile_only_ ? compile_requests(std::cin, std::cout, compile_)
                    : serve_requests(std::cin, std::cout, compile_, saved_);
    });
  }

  void add_lists() {
    CLI::App* kernels = app_.add_subcommand("kernels", "List the registered kernels");
    kernels->add_option("name", kernel_, "Only those of this op");
    kernels->add_option("--backend", backend_, "Only those of this backend");
    kernels->callback([&] { list_kernels(std::cout, backend_, kernel_); });

    app_.add_subcommand("devices", "List what each backend can use on this machine")->callback([] {
      list_devices(std::cout);
    });
  }

  CLI::App app_{"Graph-level automatic differentiation for small models", "weft"};
  Status status_ = success;
  ModelFlags model_;
  InputFlags inputs_;
  CompileOptions compile_;
  GradcheckOptions check_;
  Listing listing_ = Listing::summary;
  std::string output_, saved_, kernel_, backend_;
  int runs_ = 20;
  bool compile_only_ = false;
};

}  // namespace
}  // namespace weft::tool

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  try {
    return weft::tool::CommandLine().run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "weft: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "weft: " << error.what() << '\n';
  }
  return weft::tool::error;
}
