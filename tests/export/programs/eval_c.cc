// Answers requests as `weft eval` does, by exporting each graph to C, compiling that, and calling it.

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include <dlfcn.h>

#include <weft/weft.h>

#include "commands.h"
#include "scratch.h"

using namespace weft;

namespace {

std::vector<Tensor> run_as_c(const GraphModule& module, const std::vector<Tensor>& inputs) {
  CExportOptions options;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = module.inputs()[i].shape();
    for (size_t axis = 0; axis < std::min(shape.size(), inputs[i].sizes().size()); ++axis) {
      if (!shape[axis].is_constant()) options.sizes[to_string(shape[axis])] = inputs[i].sizes()[axis];
    }
  }
  const testing::Scratch folder;
  save_c(folder / "model.c", module, options);
  // The library supplies the outputs' sizes.
  std::vector<Tensor> outputs = compile(module.inputs(), module.outputs())(inputs);
  std::vector<const void*> arguments;
  arguments.reserve(inputs.size());
  for (const Tensor& input : inputs) arguments.push_back(input.bytes().data());
  for (Tensor& output : outputs) {
    std::ranges::fill(output.bytes(), std::byte{0x55});
    arguments.push_back(output.bytes().data());
  }
  std::string call =
      "#include \"model.c\"\nint call(void** a) {\n  static model_workspace w;\n  model_state s = "
      "model_initial_state;\n  return model_run(&s, &w";
  for (size_t k = 0; k < arguments.size(); ++k) call += ", a[" + std::to_string(k) + "]";
  const std::string command = "cc -std=c99 -pedantic -Wall -Werror -O1 -shared -fPIC '" +
                              folder.write("call.c", call + ");\n}\n") + "' -lm -o '" + folder / "call.so" + "'";
  // NOLINTNEXTLINE(bugprone-command-processor): the command is this test's own.
  require(std::system(command.c_str()) == 0, "the C does not compile");
  const std::unique_ptr<void, int (*)(void*)> library(dlopen((folder / "call.so").c_str(), RTLD_NOW), dlclose);
  require(library != nullptr, "the C does not load");
  const int status = reinterpret_cast<int (*)(const void**)>(dlsym(library.get(), "call"))(arguments.data());
  require(status == 0, "the C returned {}", status);
  return outputs;
}

}  // namespace

int main() { tool::serve_requests(std::cin, std::cout, run_as_c); }  // NOLINT(bugprone-exception-escape)
