#include <iomanip>
#include <ostream>

#include "commands.h"
#include "weft/core/kernel/kernel_table.h"

namespace weft::tool {

void list_kernels(std::ostream& out, const std::string& backend, const std::string& name) {
  const KernelRegistry& registry = default_kernels();
  const std::string owner = backend.empty() ? "" : detail::KernelTable::of(registry).backend(backend).kernels_of;
  std::map<std::tuple<std::string, std::string, Layout>, std::vector<std::string>> rows;
  for (const KernelKey& key : registry.keys()) {
    if ((owner.empty() || key.backend == owner) && (name.empty() || key.name == name)) {
      rows[{key.name, key.backend, key.layout}].push_back(to_string(key.dtype));
    }
  }
  require(!rows.empty(), "no kernel is named \"{}\"; an op without one runs by its decomposition", name);
  for (const auto& [key, dtypes] : rows) {
    out << std::left << std::setw(22) << std::get<0>(key) << ' ' << std::setw(7) << std::get<1>(key) << ' '
        << std::setw(14) << to_string(std::get<2>(key)) << detail::join(dtypes, " ") << '\n';
  }
}

void list_devices(std::ostream& out) {
  for (const auto& [name, backend] : detail::KernelTable::of(default_kernels()).backends) {
    if (backend.describe_devices == nullptr) continue;
    for (const std::string& device : backend.describe_devices()) out << name << ": " << device << '\n';
  }
}

}  // namespace weft::tool
