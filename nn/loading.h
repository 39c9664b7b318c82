// What files of weights and checkpoints share. Not public API.
#pragma once

#include "weft/nn/module.h"

namespace weft::detail {

NamedTensors values_of(const NamedParameters& parameters);

struct Fit {
  bool strict = true;
  bool converts_floats = false;
};

/// Sets each target to the tensor of its name, or throws `complaint` with a list of all that does not fit.
nn::LoadReport load_all_or_none(const std::string& complaint, const NamedParameters& targets,
                                const NamedTensors& tensors, Fit fit);

}  // namespace weft::detail
