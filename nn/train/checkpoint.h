#pragma once

#include "weft/nn/module.h"

namespace weft::nn {

/// All that a run needs in order to go on, in one safetensors file:
///
///     Checkpoint checkpoint{{"model", model}, {"optimizer", adam}, {"data", batches}};
class Checkpoint {
 public:
  /// A named piece of the state. It shares the Parameters of what it was made from.
  class Part {
   public:
    /// A module, an optimizer, Batches, or anything else whose `state()` gives NamedParameters.
    template <class T>
    Part(const std::string& name, const T& owner) : Part(name, NamedParameters(owner.state())) {}
    Part(const std::string& name, const NamedParameters& state);
    Part(const std::string& name, const Parameters& parameters);
    Part(const std::string& name, const Parameter& parameter) : state_{{name, parameter}} {}
    Part(const std::string& name, const Rng& rng) : Part(name, rng.state()) {}

   private:
    friend class Checkpoint;

    NamedParameters state_;
  };

  Checkpoint(std::initializer_list<Part> parts);

  /// Replaces the file atomically: after a crash or an error it is the old one or the new one, whole. Equal states give
  /// equal bytes.
  void save(const std::string& path) const;
  /// Restores every part. If the file does not fit exactly, it throws and changes nothing.
  void load(const std::string& path) const;
  /// Loads the file if it is there, and says whether it was.
  bool resume(const std::string& path) const;

  /// All its parameters, under the names that they have in the file.
  const NamedParameters& state() const { return state_; }

 private:
  NamedParameters state_;
};

}  // namespace weft::nn
