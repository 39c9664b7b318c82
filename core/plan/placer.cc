#include "weft/core/plan/placer.h"

#include <algorithm>

namespace weft::detail {

Placer::Placer(const KernelTable& table, const PlanOptions& options, const GraphData& graph, const Node& node,
               std::string_view kernel_name)
    : node_(node),
      backend_(table.backend(node.origin.pin ? *node.origin.pin : options.backend)),
      name_(kernel_name),
      entries_(table.named(kernel_name)),
      types_(graph.types(node.inputs)),
      dtype_(node.outputs[0].dtype) {
  for (size_t i = 0; i < types_.size(); ++i) {
    const InputRole role = node.op.signature().input(i).role;
    if (types_[i] == nullptr || role == InputRole::index || role == InputRole::shape) continue;
    dtype_ = types_[i]->dtype;
    break;
  }
}

const KernelEntry* Placer::newest_willing(const std::string& backend) const {
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const KernelEntry& entry) {
    return entry.key.dtype == dtype_ && entry.key.backend == backend &&
           (node_.op.signature().is_builtin || entry.kernel->traits.is_users) &&
           (!entry.kernel->decline || entry.kernel->decline(node_.op, types_).empty());
  });
  return found != entries_.rend() ? &*found : nullptr;
}

const KernelEntry* Placer::own() const {
  if (const KernelEntry* borrowed = backend_.borrows.empty() ? nullptr : newest_willing(backend_.borrows)) {
    const auto worth_borrowing = borrowed->kernel->traits.worth_borrowing;
    if (worth_borrowing != nullptr && worth_borrowing(node_.op, types_)) return borrowed;
  }
  return newest_willing(backend_.kernels_of);
}

const KernelEntry* Placer::fallback() const { return newest_willing(backend_.fallback); }

void Placer::fail_missing() const {
  std::map<std::string, std::vector<std::string>> dtypes_by_place;
  std::string refusals;
  for (const KernelEntry& entry : entries_) {
    dtypes_by_place[message("{}, {}, {}", name_, entry.key.backend, entry.key.layout)].push_back(
        to_string(entry.key.dtype));
    if (entry.key.dtype == dtype_ && entry.key.backend == backend_.kernels_of && entry.kernel->decline) {
      refusals += message("; {} declines: {}", entry.key, entry.kernel->decline(node_.op, types_));
    }
  }
  std::vector<std::string> existing;
  existing.reserve(dtypes_by_place.size());
  for (const auto& [place, dtypes] : dtypes_by_place) existing.push_back(message("({}, {})", place, join(dtypes, "|")));
  const KernelKey key{std::string(name_), backend_.kernels_of, Layout::any, dtype_};
  fail_at(node_.origin, message("no kernel for {}{}{}; registered: {}", key,
                                fallback() != nullptr ? ", and strict mode forbids falling back" : "", refusals,
                                existing.empty() ? "none" : join(existing)));
}

}  // namespace weft::detail
