#pragma once

// Models of scalars and tiny matrices, with their derivatives: those of tools/peers/dynamics.py and fixed_size.cc.

#include <string>
#include <vector>

#include <weft/weft.h>

namespace weft::bench {

std::vector<std::string> dynamics_names();

struct Dynamics {
  Values inputs, outputs;
  std::vector<Tensor> point;
};

Dynamics make_dynamics(const std::string& name);

/// One number that all of the results' elements go into.
double checksum(const std::vector<Tensor>& results);

}  // namespace weft::bench
