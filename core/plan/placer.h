#pragma once

#include "weft/core/kernel/kernel_table.h"

namespace weft::detail {

/// Finds the kernels that could run one node.
class Placer {
 public:
  Placer(const KernelTable& table, const PlanOptions& options, const GraphData& graph, const Node& node,
         std::string_view kernel_name);

  /// The backend that the node is meant for.
  const BackendDef& backend() const { return backend_; }

  /// The backend's kernel, or null.
  const KernelEntry* own() const;
  /// The kernel of the backend's fallback, or null.
  const KernelEntry* fallback() const;

  /// Throws an error that names the key that was looked for, and those that exist.
  [[noreturn]] void fail_missing() const;

 private:
  const KernelEntry* newest_willing(const std::string& backend) const;

  const Node& node_;
  const BackendDef& backend_;
  std::string_view name_;
  std::span<const KernelEntry> entries_;
  InputTypes types_;
  DType dtype_;  // As in a KernelKey.
};

}  // namespace weft::detail
