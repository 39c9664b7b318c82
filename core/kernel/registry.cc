#include "weft/core/kernel/registry.h"

#include <algorithm>

#include "weft/core/kernel/kernel_table.h"

namespace weft {

using detail::KernelEntry;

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
    for (const KernelEntry& entry : entries) keys.push_back(entry.key);
  }
  std::ranges::sort(keys, {},
                    [](const KernelKey& key) { return std::tie(key.name, key.backend, key.layout, key.dtype); });
  return keys;
}

}  // namespace weft
