// Shows that an imported model trains: takes one step on one batch, and prints the loss before and after it.
#include <iostream>

#include "weft/weft.h"

using namespace weft;

int main(int argc, char** argv) {
  try {
    require(argc == 3, "usage: weft-onnx-step MODEL.onnx INPUTS.safetensors");
    const GraphModule model = load_onnx(argv[1]);
    const NamedTensors given = load_safetensors(argv[2]).tensors;
    std::vector<Tensor> batch;
    for (const std::string& name : model.input_names()) {
      require(given.contains(name), "{} has no tensor \"{}\"", argv[2], name);
      batch.push_back(given.at(name));
    }

    // The first output's last axis counts as classes, and each row is to name the first.
    const Value& scores = model.outputs()[0];
    const Value loss = -mean(select(log_softmax(scores, -1), -1, 0));
    // The step is short, because folding batch normalization into the weights makes the loss very curved.
    const optim::SGD sgd(model.parameters(), {.lr = 1e-3}, {.clip_norm = 1});
    std::cout << compile(model.inputs(), {loss}, {.updates = sgd.minimize(loss)})(batch)[0].item<double>() << ' '
              << compile(model.inputs(), {loss})(batch)[0].item<double>() << '\n';
  } catch (const std::exception& error) {
    std::cerr << "weft-onnx-step: " << error.what() << '\n';
    return 1;
  }
}
