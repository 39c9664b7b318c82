#include "weft/nn/loading.h"

#include <algorithm>
#include <set>

#include "weft/nn/parameter_set.h"

namespace weft::detail {
namespace {

bool converts(DType from, DType to) { return (is_float(from) && is_float(to)) || (is_complex(from) && is_complex(to)); }

std::string line(const char* label, const std::vector<std::string>& items) {
  return items.empty() ? "" : message("\n  {}: {}", label, join(items));
}

}  // namespace

NamedTensors values_of(const NamedParameters& parameters) {
  NamedTensors tensors;
  for (const auto& [name, parameter] : parameters) tensors.emplace(name, parameter.value());
  return tensors;
}

nn::LoadReport load_all_or_none(const std::string& complaint, const NamedParameters& targets,
                                const NamedTensors& tensors, Fit fit) {
  struct Found {
    std::string name;
    Tensor value;
  };
  ParameterMap<Found> found;
  std::vector<std::string> misshapen, conflicting;
  std::set<std::string> known;
  for (const auto& [name, target] : targets) {
    known.insert(name);
    if (!tensors.contains(name)) continue;
    const Tensor& given = tensors.at(name);
    const DType dtype = target.type().dtype;
    const bool converted = fit.converts_floats && given.dtype() != dtype && converts(given.dtype(), dtype);
    const Tensor value = converted ? given.to(dtype) : given;
    if (value.type() != target.type())
      misshapen.push_back(message("{} is {}, not {}", name, given.type(), target.type()));
    const auto [first, is_first] = found.try_emplace(target, Found{name, value});
    if (!is_first && !std::ranges::equal(std::as_const(first->second.value).bytes(), value.bytes())) {
      conflicting.push_back(message("{} and {}", first->second.name, name));
    }
  }

  nn::LoadReport report;
  for (const auto& [name, target] : targets) {
    if (!found.contains(target)) report.missing.push_back(name);
  }
  for (const auto& [name, tensor] : tensors) {
    if (!known.contains(name)) report.extra.push_back(name);
  }
  const std::string names = line("missing", report.missing) + line("extra", report.extra);
  const std::string values = line("misshapen", misshapen) + line("tied, but different", conflicting);
  require(values.empty() && (names.empty() || !fit.strict), "{}{}{}", complaint, names, values);

  for (const auto& [name, target] : targets) {
    if (const auto entry = found.find(target); entry != found.end()) target.set(entry->second.value);
  }
  return report;
}

}  // namespace weft::detail
