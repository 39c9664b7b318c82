#include "weft/nn/train/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "weft/nn/loading.h"

namespace weft::nn {
namespace {

constexpr const char* version_key = "weft.checkpoint";
constexpr const char* version = "1";

/// safetensors lacks c128, so such a tensor is stored as f64 with a last axis of 2.
Tensor retyped(const Tensor& tensor, DType dtype, Sizes sizes) {
  Tensor result = Tensor::uninitialized(dtype, std::move(sizes));
  std::ranges::copy(tensor.bytes(), result.bytes().begin());
  return result;
}

Sizes in_pairs(Sizes sizes) {
  sizes.push_back(2);
  return sizes;
}

}  // namespace

Checkpoint::Part::Part(const std::string& name, const NamedParameters& state) {
  for (const auto& [own_name, parameter] : state)
    state_.emplace_back(detail::message("{}.{}", name, own_name), parameter);
}

Checkpoint::Part::Part(const std::string& name, const Parameters& parameters) {
  for (const Parameter& parameter : parameters)
    state_.emplace_back(detail::message("{}.{}", name, state_.size()), parameter);
}

Checkpoint::Checkpoint(std::initializer_list<Part> parts) {
  std::set<std::string> names;
  for (const Part& part : parts) {
    for (const auto& [name, parameter] : part.state_) {
      require(parameter.defined(), "Checkpoint: \"{}\" is undefined", name);
      require(names.insert(name).second, "Checkpoint: two tensors are named \"{}\"", name);
      state_.emplace_back(name, parameter);
    }
  }
}

void Checkpoint::save(const std::string& path) const {
  NamedTensors tensors = detail::values_of(state_);
  for (auto& [name, tensor] : tensors) {
    if (tensor.dtype() == c128) tensor = retyped(tensor, f64, in_pairs(tensor.sizes()));
  }
  save_safetensors(path, tensors, {{version_key, version}});
}

void Checkpoint::load(const std::string& path) const {
  auto [tensors, metadata] = load_safetensors(path);
  require(metadata.contains(version_key), "cannot load {}: it is not a checkpoint; load_state_dict takes plain weights",
          path);
  require(metadata[version_key] == version, "cannot load {}: it is a checkpoint of version {}, and this Weft reads {}",
          path, metadata[version_key], version);
  for (const auto& [name, parameter] : state_) {
    const auto stored = tensors.find(name);
    if (parameter.type().dtype != c128 || stored == tensors.end()) continue;
    const Sizes sizes = detail::sizes_of(parameter.type().shape);
    Tensor& tensor = stored->second;
    if (tensor.dtype() == f64 && tensor.sizes() == in_pairs(sizes)) tensor = retyped(tensor, c128, sizes);
  }
  detail::load_all_or_none(detail::message("cannot load {}: it is the checkpoint of another kind of run", path), state_,
                           tensors, {});
}

bool Checkpoint::resume(const std::string& path) const {
  std::error_code ignored;  // Whatever else is wrong with the path, `load` names it.
  if (std::filesystem::status(path, ignored).type() == std::filesystem::file_type::not_found) return false;
  load(path);
  return true;
}

}  // namespace weft::nn
