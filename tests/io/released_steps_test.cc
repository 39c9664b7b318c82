#include "scratch.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("training steps that the first release saved go on as they did there") {
  const Scratch scratch;
  for (const std::string name : {"dense", "recurrent", "image", "half"}) {
    const std::string stem = fixture("io/fixtures/version_1/" + name);
    const NamedTensors record = load_safetensors(stem + ".safetensors").tensors;
    save_graph(scratch / "again", load_graph(stem + ".weft"));

    for (const std::string& path : {stem + ".weft", scratch / "again"}) {
      const GraphModule step = load_graph(path);
      Program program = compile(step.inputs(), step.outputs(), {.updates = step.updates()});
      std::vector<Tensor> inputs;
      for (const std::string& input : step.input_names()) inputs.push_back(record.at(input));
      for (int run = 0; run < 6; ++run) {
        const std::vector<Tensor> outputs = program(inputs);
        for (size_t k = 0; k < outputs.size(); ++k) {
          const std::string output = step.output_names()[k] + "." + std::to_string(run);
          INFO(name, " from ", path, ": ", output);
          check_close(outputs[k], record.at(output), name == "half" ? 4e-3 : 2e-5);
        }
      }
    }
  }
}
