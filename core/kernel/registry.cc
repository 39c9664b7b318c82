#include "weft/core/kernel/registry.h"

#include <algorithm>

#include "weft/core/plan/backend_def.h"

namespace weft {

using detail::KernelEntry;

KernelRegistry::KernelRegistry() : table_(std::make_shared<detail::KernelTable>()) {}

detail::KernelTable& KernelRegistry::unshared_table() {
  if (table_.use_count() > 1) table_ = std::make_shared<detail::KernelTable>(*table_);
  return *table_;
}

void KernelRegistry::add(const std::string& name, const std::string& backend, Layout layout,
                         const std::vector<DType>& dtypes, Kernel kernel) {
  require(kernel.prepare != nullptr, "KernelRegistry::add: the kernel {} has no prepare function", name);
  const std::string owner = table_->backend(backend).kernels_of;
  const auto shared = std::make_shared<const Kernel>(std::move(kernel));
  std::vector<KernelEntry>& entries = unshared_table().kernels[name];
  for (const DType dtype : dtypes) {
    std::erase_if(entries, [&](const KernelEntry& old) {
      return old.key.dtype == dtype && old.key.layout == layout && old.key.backend == owner;
    });
    entries.push_back({{name, owner, layout, dtype}, shared});
  }
}

std::vector<KernelKey> KernelRegistry::keys() const {
  std::vector<KernelKey> keys;
  for (const auto& [name, entries] : table_->kernels) {
    for (const KernelEntry& entry : entries) keys.push_back(entry.key);
  }
  std::ranges::sort(keys, {},
                    [](const KernelKey& key) { return std::tie(key.name, key.backend, key.layout, key.dtype); });
  return keys;
}

void KernelRegistry::add_backend(detail::BackendDef backend) {
  const std::string name = backend.name;
  unshared_table().backends.insert_or_assign(name, std::move(backend));
}

namespace detail {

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
}  // namespace weft
