#include "weft/core/kernel/kernel.h"

#include "weft/core/tensor/sizes.h"

namespace weft {

std::string to_string(Layout layout) {
  return layout == Layout::row_major ? "row_major" : layout == Layout::channels_last ? "channels_last" : "any";
}

std::string to_string(const KernelKey& key) {
  return detail::message("({}, {}, {}, {})", key.name, key.backend, key.layout, key.dtype);
}

int64_t Array::count() const { return detail::product(sizes); }

}  // namespace weft
