#include "tested_device.h"

#include "weft/core/kernel/kernel_table.h"

namespace weft::testing {

std::string tested_device() {
  const char* name = std::getenv("WEFT_TEST_DEVICE");
  return name != nullptr ? name : Backend::xpu;
}

bool has_device(const std::string& backend) {
  if (!has_backend(backend)) return false;
  const bool found = !detail::KernelTable::of(default_kernels()).backend(backend).describe_devices().empty();
  if (!found) MESSAGE("skipped: this machine has no device for ", backend);
  return found;
}

void check_as_on_cpu(const std::function<Values(const Values&)>& function, const std::vector<Tensor>& tensors,
                     double tolerance, Location where) {
  const Graph graph;
  Values inputs;
  for (const Tensor& tensor : tensors) {
    inputs.push_back(graph.input(std::to_string(inputs.size()), tensor.dtype(), tensor.type().shape));
  }
  const Values outputs = function(inputs);
  const std::vector<Tensor> expected = compile(inputs, outputs, {.backend = Backend::cpu})(tensors);
  Program program = compile(inputs, outputs, {.backend = tested_device(), .strict = true});
  for (int run = 0; run < 3; ++run) {
    const std::vector<Tensor> results = program(tensors);
    for (size_t k = 0; k < results.size(); ++k) {
      INFO("output ", k, " of run ", run);
      check_close(results[k], expected[k], tolerance, where);
    }
  }
}

}  // namespace weft::testing
