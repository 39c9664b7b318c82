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
    /// Anything whose `state()` gives NamedParameters. A module, an optimizer or Batches is asked anew at each save and
    /// load for as long as it lives, so the checkpoint holds a weight that has replaced another.
    template <class T>
    Part(const std::string& name, const T& owner) : Part(name, NamedParameters(owner.state())) {
      if constexpr (std::derived_from<T, Stateful>) {
        owner_ = static_cast<const Stateful&>(owner).address_;
        refresh_ = [](const Stateful* present, NamedParameters& state) {
          if (const T* same = dynamic_cast<const T*>(present)) state = same->state();
        };
      }
    }
    /// These Parameters, under their names, under their numbers, or alone.
    Part(const std::string& name, NamedParameters state) : prefix_(name + "."), state_(std::move(state)) {}
    Part(const std::string& name, const Parameters& parameters);
    Part(const std::string& name, const Parameter& parameter) : state_{{name, parameter}} {}
    /// A generator's key and counter.
    Part(const std::string& name, const Rng& rng) : Part(name, rng.state()) {}

   private:
    friend class Checkpoint;

    std::string prefix_;
    NamedParameters state_;
    std::weak_ptr<const Stateful*> owner_;
    void (*refresh_)(const Stateful*, NamedParameters&) = nullptr;
  };

  /// Throws if two tensors would have one name.
  Checkpoint(std::initializer_list<Part> parts);

  /// Replaces the file atomically: after a crash or an error it is the old one or the new one, whole. Equal states give
  /// equal bytes.
  void save(const std::string& path) const;
  /// Restores every part. If the file does not fit exactly, it throws and changes nothing.
  void load(const std::string& path) const;
  /// Loads the file if it is there, and says whether it was. Throws if its folder is missing, as `save` would later.
  bool resume(const std::string& path) const;

  /// All its parameters, under the names that they have in the file.
  NamedParameters state() const;

 private:
  std::vector<Part> parts_;
};

}  // namespace weft::nn
