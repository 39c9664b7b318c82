// A module owns Parameters and belongs to no graph. A copy of a module shares its parameters.
#pragma once

#include <functional>
#include <optional>

#include "weft/core/graph/graph.h"
#include "weft/core/graph/updates.h"
#include "weft/io/tensors/safetensors.h"
#include "weft/nn/stateful.h"
#include "weft/ops/create/rng.h"

namespace weft {

/// The parameters of all lists, in order, each once.
Parameters distinct_parameters(const std::vector<Parameters>& lists);

/// The parameters of several modules, GraphModules too, in order. One that they share is listed once.
template <class... Modules>
Parameters parameters(const Modules&... modules) {
  return distinct_parameters({modules.parameters()...});
}

namespace nn {

class Module;

/// Collects what a module is made of. From this one list follow its parameters, its files, its clones and its mode.
class Members {
 public:
  /// A parameter that is trained. An undefined one is passed over.
  void operator()(const std::string& name, Parameter& parameter);
  /// A part, whose members get `name` and a dot before their names, unless `name` is empty.
  void operator()(const std::string& name, Module& module);
  /// A generator that the module draws from. Checkpoints hold it, and files of weights do not.
  void operator()(const std::string& name, const Rng& rng);
  /// A list, as PyTorch's ModuleList: "name.0", "name.1" and so on.
  template <class T>
  void operator()(const std::string& name, std::vector<T>& items) {
    for (size_t k = 0; k < items.size(); ++k) (*this)((name.empty() ? "" : name + ".") + std::to_string(k), items[k]);
  }
  /// A part that may be absent.
  template <class T>
  void operator()(const std::string& name, std::optional<T>& item) {
    if (item) (*this)(name, *item);
  }
  /// State that is saved with the weights, but not trained.
  void buffer(const std::string& name, Parameter& buffer);

 private:
  friend class Module;
  template <std::derived_from<Module> M>
  friend M clone(M module);
  template <std::derived_from<Module> M>
  friend M frozen(M module);
  friend Updates follow(const Graph& graph, const Module& target, const Module& source, double share);

  enum class Kind : uint8_t { trained, buffer, generator };
  struct Walk;

  Members(const Walk& walk, std::string prefix) : walk_(walk), prefix_(std::move(prefix)) {}

  /// The members whose kind is `last` or an earlier one.
  static NamedParameters listed(const Module& module, Kind last);
  static void unshare(Module& module);
  static void freeze(Module& module);

  const Walk& walk_;
  std::string prefix_;
};

/// How `load_state_dict` treats names that do not fit.
struct LoadOptions {
  /// Whether missing and extra names are errors. A tensor of the wrong shape always is.
  bool strict = true;
};

/// The names that a load which was not strict passed over.
struct LoadReport {
  std::vector<std::string> missing, extra;
};

/// The base of layers and models. To tie two weights, assign one to the other: `head.weight = tokens.weight`.
class Module : public Stateful {
 public:
  /// Those that an optimizer should train: each once, and none that is frozen.
  Parameters parameters() const;
  /// Copies of the parameters and buffers, under PyTorch's names.
  NamedTensors state_dict() const;
  /// Sets the parameters and buffers. Floats are converted, and a tied weight needs only one of its names. An error
  /// lists every missing, extra and misshapen name, and changes nothing.
  LoadReport load_state_dict(const NamedTensors& tensors, LoadOptions options = {}) const;
  /// The same two to and from a safetensors file, with no second copy in memory.
  void save_weights(const std::string& path) const;
  LoadReport load_weights(const std::string& path, LoadOptions options = {}) const;
  /// What a checkpoint holds of it: parameters, buffers and generators.
  NamedParameters state() const;

  /// Whether it builds graphs for training, as it does at first, or for evaluation.
  bool training() const { return training_; }
  /// Sets the mode of the module and its parts. Graphs that are built already keep theirs.
  void set_training(bool training);

 protected:
  /// Lists each member: `m("hidden", hidden)`. It does nothing else.
  virtual void members(Members& m) = 0;

 private:
  friend class Members;

  bool training_ = true;
};

/// A module with parameters and buffers of its own, at the same values. Weights that were tied are tied in it too.
template <std::derived_from<Module> M>
[[nodiscard]] M clone(M module) {
  Members::unshare(module);
  return module;
}

/// The same module, but no gradient flows into its parameters from the uses of this copy.
template <std::derived_from<Module> M>
[[nodiscard]] M frozen(M module) {
  Members::freeze(module);
  return module;
}

/// The same module in evaluation mode: no dropout, and BatchNorm uses its running statistics.
template <std::derived_from<Module> M>
[[nodiscard]] M eval(M module) {
  module.set_training(false);
  return module;
}

/// Updates that move each parameter and buffer of `target` a `share` of the way to its twin in `source`, as that is at
/// the start of the run: a target network, or a moving average of weights. Integers are copied.
[[nodiscard]] Updates follow(const Graph& graph, const Module& target, const Module& source, double share);

/// Applies modules and functions in turn. Each takes a number, as in PyTorch: "0.weight", "2.weight".
class Sequential : public Module {
 public:
  /// A copy of a module, or a function from a Value to a Value.
  class Stage {
   public:
    /// A plain function, such as `relu`.
    Stage(Value (*function)(const Located&)) : call_(function) {}
    /// A function with a struct of options, such as `gelu`, gets their defaults.
    template <class Options, class = std::enable_if_t<std::is_aggregate_v<Options>>>
    Stage(Value (*function)(const Located&, Options)) : call_([=](const Located& x) { return function(x, {}); }) {}
    /// A module, whose members become the Sequential's, or a lambda.
    template <std::invocable<const Located&> F>
    Stage(F callable) : call_(std::move(callable)) {
      if constexpr (std::derived_from<F, Module>) module_in_ = [](Call& call) -> Module* { return call.target<F>(); };
    }

   private:
    friend class Sequential;
    using Call = std::function<Value(const Located&)>;

    Call call_;
    Module* (*module_in_)(Call&) = nullptr;
  };

  /// Without stages, it passes its argument on.
  Sequential() = default;
  Sequential(std::initializer_list<Stage> stages) : stages_(stages) {}

  /// Adds a stage at the end.
  void append(Stage stage) { stages_.push_back(std::move(stage)); }
  /// The stage with this number, which must be an M.
  template <class M>
  M& at(size_t index) {
    M* stage = index < stages_.size() ? stages_[index].call_.target<M>() : nullptr;
    require(stage != nullptr, "Sequential::at: of {} stages, none of that type has the number {}", stages_.size(),
            index);
    return *stage;
  }

  /// What the last stage gives.
  Value operator()(const Located& x) const;

 protected:
  void members(Members& m) override;

 private:
  std::vector<Stage> stages_;
};

}  // namespace nn
}  // namespace weft
