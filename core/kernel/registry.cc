#include "weft/core/kernel/registry.h"

#include <algorithm>

#include "weft/core/kernel/kernel_table.h"

namespace weft {
namespace detail {

KernelTable& KernelTable::to_edit(KernelRegistry& registry) {
  if (registry.table_.use_count() > 1) registry.table_ = std::make_shared<KernelTable>(*registry.table_);
  return *registry.table_;
}

void KernelTable::add(const std::string& name, const std::string& backend, Layout layout,
                      const std::vector<DType>& dtypes, KernelDef kernel) {
  const std::string owner = this->backend(backend).kernels_of;
  const auto shared = std::make_shared<const KernelDef>(std::move(kernel));
  std::vector<KernelEntry>& entries = kernels[name];
  for (const DType dtype : dtypes) {
    std::erase_if(entries, [&](const KernelEntry& old) {
      return old.key.dtype == dtype && old.key.layout == layout && old.key.backend == owner;
    });
    entries.push_back({{name, owner, layout, dtype}, shared});
  }
}

const BackendDef& KernelTable::backend(std::string_view name) const {
  if (const auto found = backends.find(name); found != backends.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(backends.size());
  for (const auto& [known, definition] : backends) names.push_back(known);
  fail("there is no backend \"{}\"; this build has {}", name, join(names));
}

std::span<const KernelEntry> KernelTable::named(std::string_view name) const {
  const auto found = kernels.find(name);
  return found != kernels.end() ? found->second : std::span<const KernelEntry>();
}

const KernelEntry& KernelTable::at(std::string_view name, std::string_view backend, DType dtype) const {
  const std::span<const KernelEntry> entries = named(name);
  const auto found = std::find_if(entries.rbegin(), entries.rend(), [&](const KernelEntry& entry) {
    return entry.key.dtype == dtype && entry.key.backend == backend;
  });
  require(found != entries.rend(), "there is no {} kernel for {} on {}", name, dtype, backend);
  return *found;
}

}  // namespace detail

KernelRegistry::KernelRegistry() : table_(std::make_shared<detail::KernelTable>()) {}

void KernelRegistry::add(const std::string& name, const std::string& backend, Layout layout,
                         const std::vector<DType>& dtypes, Kernel kernel) {
  require(kernel.prepare != nullptr, "KernelRegistry::add: the kernel {} has no prepare function", name);
  detail::KernelTable::to_edit(*this).add(name, backend, layout, dtypes,
                                          {std::move(kernel.prepare), std::move(kernel.decline), {.is_users = true}});
}

std::vector<KernelKey> KernelRegistry::keys() const {
  std::vector<KernelKey> keys;
  for (const auto& [name, entries] : table_->kernels) {
    for (const detail::KernelEntry& entry : entries) keys.push_back(entry.key);
  }
  std::ranges::sort(keys, {},
                    [](const KernelKey& key) { return std::tie(key.name, key.backend, key.layout, key.dtype); });
  return keys;
}

}  // namespace weft
