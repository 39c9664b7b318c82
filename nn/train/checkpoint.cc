#include "weft/nn/train/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "weft/core/graph/node.h"
#include "weft/nn/loading.h"

namespace weft::nn {
namespace {

constexpr const char* version_key = "weft.checkpoint";
constexpr const char* version = "2";

/// safetensors lacks c128, so such a tensor is stored as f64 with a last axis of 2.
TensorType in_pairs(TensorType type) {
  type.shape.emplace_back(2);
  return {f64, type.shape};
}

/// In version 1, optimizers skipped no parameter, and the moments of 16-bit weights had 16 bits.
void migrate_version_1(detail::StoredTensors& tensors, const NamedParameters& state) {
  std::vector<std::string> optimizers;
  for (const auto& [name, parameter] : state) {
    if (!name.ends_with(".skipped_steps") && !name.ends_with(".skipped_runs")) continue;
    tensors.try_emplace(name, detail::as_stored(Tensor(parameter.type().dtype, sizes_of(parameter.type().shape))));
    optimizers.push_back(name.substr(0, name.rfind('.') + 1));
  }
  for (const auto& [name, parameter] : state) {
    const auto stored = tensors.find(name);
    if (stored == tensors.end() || parameter.type().dtype != f32 || !is_half(stored->second.type.dtype)) continue;
    const auto owns = [&](const std::string& optimizer) { return stored->first.starts_with(optimizer); };
    if (std::ranges::any_of(optimizers, owns)) stored->second = detail::as_stored(stored->second.load().to(f32));
  }
}

}  // namespace

Checkpoint::Part::Part(const std::string& name, const Parameters& parameters) : prefix_(name + ".") {
  for (const Parameter& parameter : parameters) state_.emplace_back(std::to_string(state_.size()), parameter);
}

Checkpoint::Checkpoint(std::initializer_list<Part> parts) : parts_(parts) { state(); }

NamedParameters Checkpoint::state() const {
  require(!parts_.empty(), "Checkpoint: it has no parts, or has been moved from");
  NamedParameters all;
  std::set<std::string> names;
  for (const Part& part : parts_) {
    NamedParameters own = part.state_;
    if (const auto owner = part.owner_.lock()) part.refresh_(*owner, own);
    for (const auto& [own_name, parameter] : own) {
      const std::string& name = all.emplace_back(part.prefix_ + own_name, parameter).first;
      require(parameter.defined(), "Checkpoint: \"{}\" is undefined", name);
      require(names.insert(name).second, "Checkpoint: two tensors are named \"{}\"", name);
    }
  }
  return all;
}

void Checkpoint::save(const std::string& path) const {
  NamedTensors tensors = detail::views_of(state());
  for (auto& [name, tensor] : tensors) {
    if (tensor.dtype() == c128) tensor = detail::Access::borrowed(in_pairs(tensor.type()), tensor.bytes());
  }
  save_safetensors(path, tensors, {{version_key, version}});
}

void Checkpoint::load(const std::string& path) const {
  const NamedParameters targets = state();
  auto [tensors, metadata] = open_safetensors(path);
  require(metadata.contains(version_key), "cannot load {}: it is not a checkpoint; load_state_dict takes plain weights",
          path);
  const std::string& written = metadata[version_key];
  require(written == "1" || written == version,
          "cannot load {}: it is a checkpoint of version {}, and this Weft reads 1 to {}", path, written, version);
  if (written == "1") migrate_version_1(tensors, targets);
  for (const auto& [name, parameter] : targets) {
    const auto stored = tensors.find(name);
    if (parameter.type().dtype != c128 || stored == tensors.end()) continue;
    if (stored->second.type == in_pairs(parameter.type())) stored->second.type = parameter.type();
  }
  detail::load_all_or_none(detail::message("cannot load {}: it is the checkpoint of another kind of run", path),
                           targets, tensors, {});
}

bool Checkpoint::resume(const std::string& path) const {
  std::error_code ignored;  // Whatever else is wrong with the path, `load` names it.
  if (std::filesystem::status(path, ignored).type() != std::filesystem::file_type::not_found) {
    load(path);
    return true;
  }
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  require(folder.empty() || std::filesystem::is_directory(folder, ignored),
          "cannot resume from {}: there is no folder {}", path, folder.string());
  return false;
}

}  // namespace weft::nn
