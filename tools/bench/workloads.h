// The training steps of tools/peers/workloads.py, from the same starting numbers.
#pragma once

#include <weft/weft.h>

namespace weft::bench {

std::vector<std::string> workload_names();

struct Workload {
  Parameters parameters;
  std::vector<Tensor> batch;
  Value (*loss)(const Parameters& parameters, const Value& x, const Value& y);

  /// Builds the graph of forward, backward and Adam's update.
  Program compile_step(CompileOptions options, bool mixed_precision = false) const;
};

Workload make_workload(const std::string& name, DType dtype);

}  // namespace weft::bench
