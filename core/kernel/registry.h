#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weft/core/kernel/kernel.h"

namespace weft {
namespace detail {
struct KernelTable;
}  // namespace detail

/// Kernels by (name, backend, layout, dtype). A copy is independent of the original, and a Program keeps the kernels
/// that it was compiled with.
class KernelRegistry {
 public:
  /// A registry without backends or kernels.
  KernelRegistry();
  /// Moving is copying, which is as cheap.
  KernelRegistry(const KernelRegistry&) = default;
  KernelRegistry& operator=(const KernelRegistry&) = default;

  /// Registers a kernel for each of `dtypes`. It is tried before earlier kernels of the same name, backend and dtype,
  /// and replaces one that has the same layout too.
  void add(const std::string& name, const std::string& backend, Layout layout, const std::vector<DType>& dtypes,
           Kernel kernel);

  /// The key of every kernel, sorted.
  std::vector<KernelKey> keys() const;

 private:
  friend struct detail::KernelTable;

  std::shared_ptr<detail::KernelTable> table_;
};

}  // namespace weft
