#include "weft/nn/loading.h"

#include <algorithm>
#include <set>

#include "weft/core/graph/parameter_state.h"
#include "weft/nn/parameter_set.h"

namespace weft::detail {
namespace {

bool converts(DType from, DType to) { return (is_float(from) && is_float(to)) || (is_complex(from) && is_complex(to)); }

std::string line(const char* label, const std::vector<std::string>& items) {
  return items.empty() ? "" : message("\n  {}: {}", label, join(items));
}

constexpr int64_t piece_elements = 1 << 16;

/// The elements from `first` on, as many as a piece has.
Tensor piece_of(const StoredTensor& stored, int64_t first, DType dtype) {
  Tensor piece =
      Tensor::uninitialized(stored.type.dtype, {std::min(piece_elements, stored.type.count().value() - first)});
  stored.read(first * size_of(piece.dtype()), piece.bytes());
  return piece.dtype() == dtype ? piece : piece.to(dtype);
}

bool are_equal(const StoredTensor& a, const StoredTensor& b, DType dtype) {
  bool equal = a.type.shape == b.type.shape;
  for (int64_t first = 0; equal && first < a.type.count().value(); first += piece_elements) {
    equal = std::ranges::equal(piece_of(a, first, dtype).bytes(), piece_of(b, first, dtype).bytes());
  }
  return equal;
}

void fill(ParameterState& target, const StoredTensor& stored) {
  ParameterState::Replica& host = target.replica_on(nullptr);
  const DType dtype = target.type().dtype;
  target.mark_written(host);
  for (int64_t first = 0; first < stored.type.count().value(); first += piece_elements) {
    std::ranges::copy(piece_of(stored, first, dtype).bytes(), host.memory.get() + first * size_of(dtype));
  }
}

}  // namespace

NamedTensors views_of(const NamedParameters& parameters) {
  NamedTensors tensors;
  for (const auto& [name, parameter] : parameters) tensors.emplace(name, Access::state(parameter).view());
  return tensors;
}

StoredTensor as_stored(const Tensor& tensor) {
  try {
    return {tensor.type(), [tensor](int64_t offset, std::span<std::byte> bytes) {
              std::ranges::copy(tensor.bytes().subspan(offset, bytes.size()), bytes.begin());
            }};
  } catch (const Error& unavailable) {
    return {{}, {}, unavailable.what()};
  }
}

nn::LoadReport load_all_or_none(const std::string& complaint, const NamedParameters& targets,
                                const StoredTensors& tensors, Fit fit) {
  ParameterMap<StoredTensors::const_iterator> found;
  std::vector<std::string> misshapen, conflicting;
  std::set<std::string> known;
  for (const auto& [name, target] : targets) {
    known.insert(name);
    const auto entry = tensors.find(name);
    if (entry == tensors.end()) continue;
    const StoredTensor& given = entry->second;
    require(given.problem.empty(), "{}", given.problem);
    const DType dtype = target.type().dtype;
    const bool converted = fit.converts_floats && converts(given.type.dtype, dtype);
    if (TensorType{converted ? dtype : given.type.dtype, given.type.shape} != target.type())
      misshapen.push_back(message("{} is {}, not {}", name, given.type, target.type()));
    const auto [first, is_first] = found.try_emplace(target, entry);
    if (!is_first && !are_equal(first->second->second, given, dtype)) {
      conflicting.push_back(message("{} and {}", first->second->first, name));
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

  for (const auto& [target, entry] : found) fill(Access::state(target), entry->second);
  return report;
}

}  // namespace weft::detail
