#include "weft/nn/module.h"

#include <unordered_set>

#include "weft/nn/loading.h"
#include "weft/nn/parameter_set.h"
#include "weft/ops/elementwise/binary.h"
#include "weft/ops/elementwise/subtract.h"

namespace weft {

Parameters distinct_parameters(const std::vector<Parameters>& lists) {
  Parameters all;
  detail::ParameterSet seen;
  for (const Parameters& list : lists) {
    for (const Parameter& parameter : list) {
      if (seen.insert(parameter).second) all.push_back(parameter);
    }
  }
  return all;
}

namespace nn {

/// One pass over a module and its parts.
struct Members::Walk {
  std::function<void(const std::string& name, Parameter& parameter, Kind kind)> visit{};
  std::optional<bool> training{};

  void enter(Module& module, std::string prefix = "") const {
    module.require_not_moved("Module");
    if (training) module.training_ = *training;
    Members members(*this, std::move(prefix));
    module.members(members);
  }
  void meet(const std::string& name, Parameter& parameter, Kind kind) const {
    if (visit && parameter.defined()) visit(name, parameter, kind);
  }
};

NamedParameters Members::listed(const Module& module, Kind last) {
  NamedParameters found;
  std::unordered_set<std::string> names;
  Walk{[&](const std::string& name, const Parameter& parameter, Kind kind) {
    require(names.insert(name).second, "Module: two members are named \"{}\"", name);
    if (kind <= last) found.emplace_back(name, parameter);
  }}.enter(const_cast<Module&>(module));  // This walk writes nothing.
  return found;
}

void Members::unshare(Module& module) {
  detail::ParameterMap<Parameter> copies;
  Walk{[&](const std::string&, Parameter& parameter, Kind kind) {
    if (kind == Kind::generator) return;
    Parameter& copy = copies[parameter];
    if (!copy.defined()) copy = Parameter(parameter.value(), parameter.name());
    parameter = parameter.is_frozen() ? copy.frozen() : copy;
  }}.enter(module);
}

void Members::freeze(Module& module) {
  Walk{[](const std::string&, Parameter& parameter, Kind kind) {
    if (kind == Kind::trained) parameter = parameter.frozen();
  }}.enter(module);
}

void Members::operator()(const std::string& name, Parameter& parameter) {
  walk_.meet(prefix_ + name, parameter, Kind::trained);
}

void Members::operator()(const std::string& name, Module& module) {
  walk_.enter(module, name.empty() ? prefix_ : prefix_ + name + ".");
}

void Members::operator()(const std::string& name, const Rng& rng) {
  Parameter state = rng.state();
  walk_.meet(prefix_ + name, state, Kind::generator);
}

void Members::buffer(const std::string& name, Parameter& buffer) { walk_.meet(prefix_ + name, buffer, Kind::buffer); }

Parameters Module::parameters() const {
  Parameters trained;
  for (const auto& [name, parameter] : Members::listed(*this, Members::Kind::trained)) {
    if (!parameter.is_frozen()) trained.push_back(parameter);
  }
  return distinct_parameters({trained});
}

NamedTensors Module::state_dict() const {
  NamedTensors tensors = detail::views_of(Members::listed(*this, Members::Kind::buffer));
  for (auto& [name, tensor] : tensors) tensor = tensor.clone();
  return tensors;
}

LoadReport Module::load_state_dict(const NamedTensors& tensors, LoadOptions options) const {
  detail::StoredTensors stored;
  for (const auto& [name, tensor] : tensors) stored.emplace(name, detail::as_stored(tensor));
  return detail::load_all_or_none("load_state_dict: the tensors do not fit the module",
                                  Members::listed(*this, Members::Kind::buffer), stored, {options.strict, true});
}

void Module::save_weights(const std::string& path) const {
  save_safetensors(path, detail::views_of(Members::listed(*this, Members::Kind::buffer)), {{"format", "pt"}});
}

LoadReport Module::load_weights(const std::string& path, LoadOptions options) const {
  return detail::load_all_or_none(detail::message("cannot load {}: its tensors do not fit the module", path),
                                  Members::listed(*this, Members::Kind::buffer), open_safetensors(path).tensors,
                                  {options.strict, true});
}

NamedParameters Module::state() const { return Members::listed(*this, Members::Kind::generator); }

void Module::set_training(bool training) { Members::Walk{.training = training}.enter(*this); }

Updates follow(const Graph& graph, const Module& target, const Module& source, double share) {
  require(share >= 0 && share <= 1, "follow: the share must be in [0, 1], not {}", share);
  const NamedParameters targets = Members::listed(target, Members::Kind::buffer);
  const NamedParameters sources = Members::listed(source, Members::Kind::buffer);
  require(targets.size() == sources.size(), "follow: the target has {} tensors, but the source {}", targets.size(),
          sources.size());
  Updates updates;
  detail::ParameterSet seen;  // A tied weight has several names.
  for (size_t k = 0; k < targets.size(); ++k) {
    const auto& [name, moved] = targets[k];
    const auto& [twin_name, twin] = sources[k];
    require(name == twin_name && moved.type() == twin.type(),
            "follow: the target has {} of {}, but the source {} of {}", name, moved.type(), twin_name, twin.type());
    require(moved != twin, "follow: the two modules share {}; make the target with nn::clone", name);
    if (!seen.insert(moved).second) continue;
    const Value goal = graph.read(twin);
    const bool copies = share == 1 || !is_inexact(goal.dtype());
    updates += assign(moved, copies ? goal : graph.read(moved) + share * (goal - moved));
  }
  return updates;
}

Value Sequential::operator()(const Located& x) const {
  require_not_moved("Sequential");
  Value y = x;
  for (size_t k = 0; k < stages_.size(); ++k) {
    const NameScope scope(x.graph(), std::to_string(k));
    y = stages_[k].call_({y, x.where});
  }
  return y;
}

void Sequential::members(Members& m) {
  for (size_t k = 0; k < stages_.size(); ++k) {
    if (stages_[k].module_in_ != nullptr) m(std::to_string(k), *stages_[k].module_in_(stages_[k].call_));
  }
}

}  // namespace nn
}  // namespace weft
