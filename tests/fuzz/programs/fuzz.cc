// libFuzzer's target for the reader that WEFT_FUZZ_READER names. Anything but a result or an Error is a fault.
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "commands.h"
#include "scratch.h"
#include "weft/weft.h"

namespace {

using namespace weft;

/// Planning puts the model through the shape rules and the kernels' preparation. Running it could take any time.
void plan(const GraphModule& model) {
  to_string(model.graph());
  std::vector<Tensor> inputs;
  for (const Value& input : model.inputs()) {
    Sizes sizes;
    for (const Dim& dim : input.shape()) sizes.push_back(dim.is_constant() ? dim.value() : 2);
    inputs.push_back(Tensor::uninitialized(input.dtype(), sizes));
  }
  compile(model.inputs(), model.outputs(), {.updates = model.updates(), .threads = 1}).plan(inputs);
}

void read(std::string_view reader, const std::string& bytes) {
  if (reader == "eval") {
    std::stringstream requests(bytes), answers;
    tool::serve_requests(requests, answers, {.threads = 1}, "");
    return;
  }
  static const testing::Scratch scratch;
  const std::string path = scratch / ("input." + std::string(reader));
  std::ofstream(path, std::ios::binary) << bytes;
  if (reader == "npy") {
    load_npy(path);
  } else if (reader == "npz") {
    load_npz(path);
  } else if (reader == "safetensors") {
    load_safetensors(path);
  } else {
    plan(tool::load_model({path}));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const char* const reader = std::getenv("WEFT_FUZZ_READER");
  require(reader != nullptr, "WEFT_FUZZ_READER is not set");
  try {
    read(reader, {data, size});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  return 0;
}
