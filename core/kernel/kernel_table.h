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
struct Cut;
struct Nest;
struct Schedule;

struct PlanOptions {
  std::string backend;
  bool strict = false;
  int threads = 1;
  Optimizations optimizations;
  bool trap_non_finite = false;
  bool allow_tf32 = false;
  /// Whether a kernel may assume what is nearly always so, and throw `Misspeculation` where it is not.
  bool speculates = true;
};

/// Asks for the run to be repeated with a plan that assumes nothing. No parameter has changed.
struct Misspeculation : std::exception {};

/// Another reading of an array's memory. The offset counts elements.
struct View {
  Sizes strides;
  int64_t offset = 0;
};

/// What built-in kernels tell the planner.
struct KernelTraits {
  /// Set if the first output may alias the input that gives the kernel its dtype.
  std::optional<View> (*view)(const Op& op, const Array& input, const Sizes& output) = nullptr;
  /// Set if the kernel never fails, and may write an output over an input that lies at the same places.
  bool (*may_overwrite)(const Op& op, size_t input, size_t output) = nullptr;
  /// Set if some inputs may come with any strides, whatever the kernel's layout.
  bool (*takes_any_strides)(const Op& op, size_t input, const Sizes& output) = nullptr;
  /// Set if a backend that borrows this one's kernels should take it for some nodes.
  bool (*worth_borrowing)(const Op& op, const InputTypes& inputs) = nullptr;
  /// Set if the kernel can be run on parts of its arrays, on several threads at once. Lists the ways to cut them.
  std::vector<Cut> (*cuts)(const KernelSetup& setup) = nullptr;
  /// Set if the kernel is a loop nest, which can be fused with others. Returns one without terms if it is not after
  /// all.
  Nest (*nest)(const KernelSetup& setup) = nullptr;
  /// Set if a printed plan should show more of a step than its op. Returns whole lines.
  std::string (*describe)(const KernelSetup& setup) = nullptr;
  /// Whether its outputs should have their axes in the order in which those of an input lie in memory.
  bool keeps_order = false;
  /// Whether its output is its first input with a few changes. It may be given the same memory for both, and then saves
  /// what it overwrites in the plan's journal.
  bool patches = false;
  /// Whether its memory is that of its backend's device. Any other kernel runs on the host, whatever its backend.
  bool on_device = false;
  /// Whether its prepared form keeps nothing from run to run, so that threads can share it. `cuts` says so too.
  bool is_stateless = false;
  /// Whether a user registered it. No pass may then put what the op means in its place.
  bool is_users = false;
};

/// A `Kernel`, and what the planner may know of it.
struct KernelDef {
  decltype(Kernel::prepare) prepare{};
  decltype(Kernel::decline) decline{};
  KernelTraits traits{};
};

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
  std::shared_ptr<const KernelDef> kernel;
};

/// The inside of a KernelRegistry.
struct KernelTable {
  std::map<std::string, BackendDef, std::less<>> backends;
  /// By name, oldest first.
  std::map<std::string, std::vector<KernelEntry>, std::less<>> kernels;

  static const KernelTable& of(const KernelRegistry& registry) { return *registry.table_; }
  /// Copies of the registry do not see what is changed through this.
  static KernelTable& to_edit(KernelRegistry& registry);

  void add_backend(const BackendDef& backend) { backends.insert_or_assign(backend.name, backend); }
  /// Like `KernelRegistry::add`.
  void add(const std::string& name, const std::string& backend, Layout layout, const std::vector<DType>& dtypes,
           KernelDef kernel);

  const BackendDef& backend(std::string_view name) const;
  std::span<const KernelEntry> named(std::string_view name) const;
  /// The newest kernel with this name, backend and dtype, which must exist.
  const KernelEntry& at(std::string_view name, std::string_view backend, DType dtype) const;
};

}  // namespace weft::detail
