// What the core knows of backends: only what each registers here.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "weft/core/graph/node.h"
#include "weft/core/kernel/options.h"
#include "weft/core/kernel/registry.h"

namespace weft::detail {

class Device;
struct Schedule;

struct BackendDef {
  std::string name;
  /// The backend whose kernels are this one's own: usually itself.
  std::string kernels_of = name;
  /// A backend whose kernels are taken instead, where they say that it is worth it.
  std::string borrows{};
  /// The backend that runs what this one cannot.
  std::string fallback{};
  /// Whether falling back moves no data, so that the fallback's whole kernel beats a decomposition.
  bool fallback_is_free = false;

  /// Computes a node that has no kernel from other nodes. Returns nothing if it cannot.
  Values (*expand)(const Graph& graph, const Node& node) = nullptr;
  /// Changes a plan's steps before they get layouts. Runs for each backend that the plan uses.
  std::function<void(Schedule& schedule, const PlanOptions& options)> rewrite{};
  /// The same, once each value has its strides and its buffer.
  std::function<void(Schedule& schedule, const PlanOptions& options)> rewrite_laid_out{};
  /// A line about each device that the backend can use on this machine.
  std::vector<std::string> (*describe_devices)() = nullptr;
  /// Set if the backend has memory of its own. Opens the device on first use, and throws if there is none.
  std::function<Device&()> device{};
};

struct KernelEntry {
  KernelKey key;
  std::shared_ptr<const Kernel> kernel;
};

struct KernelTable {
  std::map<std::string, BackendDef, std::less<>> backends;
  /// By name, oldest first.
  std::map<std::string, std::vector<KernelEntry>, std::less<>> kernels;

  const BackendDef& backend(std::string_view name) const;
  std::span<const KernelEntry> named(std::string_view name) const;
  /// The newest kernel with this name, backend and dtype, which must exist.
  const KernelEntry& at(std::string_view name, std::string_view backend, DType dtype) const;
};

}  // namespace weft::detail
