// What files of weights and checkpoints share. Not public API.
#pragma once

#include "weft/nn/module.h"

namespace weft::detail {

/// The present values where they lie, which the next write changes.
NamedTensors views_of(const NamedParameters& parameters);

using StoredTensors = std::map<std::string, StoredTensor>;
/// A tensor in memory, to be read like one in a file.
StoredTensor as_stored(const Tensor& tensor);

struct Fit {
  bool strict = true;
  bool converts_floats = false;
};

/// Sets each target to the tensor of its name, or throws `complaint` with a list of all that does not fit. Each is read
/// piece by piece.
nn::LoadReport load_all_or_none(const std::string& complaint, const NamedParameters& targets,
                                const StoredTensors& tensors, Fit fit);

}  // namespace weft::detail
