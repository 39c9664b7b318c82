// A plan in the making: the list of steps that the passes in this folder, and backends' rewrites, work on.
#pragma once

#include <vector>

#include "weft/core/kernel/device.h"
#include "weft/core/plan/computation.h"

namespace weft::detail {

struct Subgraphs;

using SlotId = int32_t;
using BufferId = int32_t;
inline constexpr int32_t none = -1;

/// A block of memory.
struct Buffer {
  /// A buffer whose value never leaves one step is `inner`. That step's kernel finds room for it, if it needs any.
  enum class Kind { arena, input, output, parameter, constant, inner };

  Kind kind = Kind::arena;
  int64_t bytes = 0;
  int64_t position = 0;  ///< The offset in the arena, or the index among the Program's inputs or outputs.
  Parameter parameter{};
  std::shared_ptr<const Tensor> constant{};
  Device* device = nullptr;  ///< Null on the host.
  std::shared_ptr<std::byte> device_constant{};
};

/// A value. It gets its strides and its buffer from `assign_layouts`, unless it is a source.
struct Slot {
  Array array;
  BufferId buffer = none;
  int64_t offset = 0;     ///< In elements.
  bool constant = false;  ///< It is known when the plan is made.
};

/// The op of the steps that change a value's layout or put it where a result or a parameter is kept.
/// Every backend has a kernel for it.
struct Copy {
  static constexpr auto signature = "copy(x) -> y";
  static constexpr OpTraits traits{.exact = true};

  TensorType infer(const TensorType& x) const { return x; }
};

struct Step {
  enum class When {
    each_run,
    at_planning,  ///< Its inputs are constants.
    never,        ///< It is a view, or its results are empty.
  };

  Op op;
  const KernelEntry* entry;
  std::vector<SlotId> inputs, outputs;
  Origin origin;
  When when = When::each_run;
  std::vector<Step> parts{};  ///< The steps that its kernel runs, and blames for errors, if it stands for several.
  /// The ops that were fused into it, if any. Its kernel then gives errors their blame.
  std::vector<Origin> members{};
  std::shared_ptr<const Subgraphs> subgraphs{};  ///< Set if its op is a SubgraphOp.

  const KernelTraits& traits() const { return entry->kernel->traits; }
  /// Whether the input is present, and more than its shape is read.
  bool reads(size_t input) const {
    return inputs[input] != none && op.signature().input(input).role != InputRole::shape;
  }
};

struct Schedule {
  struct Write {
    BufferId target;
    SlotId value;
  };

  const KernelTable* table;
  std::string host;  ///< The backend whose kernels copy in host memory.
  bool machine_code = false;
  std::vector<Step> steps{};
  std::vector<Slot> slots{};
  std::vector<Buffer> buffers{};
  std::vector<SlotId> results{};
  std::vector<Write> writes{};
  std::vector<std::string> fallbacks{};  ///< The ops that compute on another backend than they were meant for.
  Device* home = nullptr;                ///< Where the inputs and results lie. Only a subgraph has them off the host.

  /// Hands over the steps to a pass that puts them back one by one.
  std::vector<Step> take_steps();

  void add_fallback(const std::string& op);
  SlotId add_slot(Slot slot);
  /// Memory for `count` elements, in the arena unless they are constant.
  BufferId add_buffer(DType dtype, int64_t count, bool constant, Device* device);
  /// Gives a slot, whose strides leave no gaps, memory of its own.
  void allocate(SlotId slot, Device* device = nullptr);
  /// Where a slot lies, and where a step runs. Null is the host.
  Device* device_of(SlotId slot) const;
  Device* device_of(const Step& step) const;
  /// The devices that steps run on.
  std::vector<Device*> devices() const;
  bool writes_parameter(const Step& step) const;
  /// A step that copies a slot, where it lies, into a new one with these strides. The new slot has no buffer yet.
  Step copy_step(SlotId source, Sizes strides, const Origin& origin);
  /// What a step's kernel is prepared for. It refers to the step.
  KernelSetup setup_of(const Step& step, int threads) const;
  /// Whether the slot is the whole of an arena buffer, in row-major order.
  bool fills_own_buffer(SlotId slot) const;
  /// Whether the step may write that output into `buffer`, as far as its own inputs are concerned.
  bool may_write_over(const Step& step, size_t output, BufferId buffer) const;
  /// For each slot, how many steps, results and writes read it.
  std::vector<int32_t> use_counts() const;
  /// For each buffer, the last step of a run that reads it. An upload may read until the run ends.
  std::vector<int64_t> last_readers() const;
};

/// What a step runs in place of a kernel.
struct Subgraphs {
  KernelEntry entry;  ///< Says where the step runs.
  std::vector<Schedule> bodies;
  bool decides;  ///< Whether its op does, or one in its bodies.
};

/// Chooses each needed node's kernel. The computation has been specialized.
Schedule lower(const Computation& computation, const KernelTable& table, const PlanOptions& options);

/// Gives each value strides and a buffer. Views share their input's buffer, copies meet kernels' layouts, and
/// transfers bring values to the kernels' devices and results home.
void assign_layouts(Schedule& schedule, const Optimizations& optimizations);

/// Reorders the steps so that devices get their work early, and the host does all it can before it waits for them.
void overlap_host_and_devices(Schedule& schedule);

/// Directs results into the caller's tensors, and new values into parameters. A parameter is written after every read
/// of its old value, and after every step that can fail, unless a journal can undo the write.
void place_results(Schedule& schedule, const Optimizations& optimizations);

struct ArenaSize {
  int64_t bytes = 0;
  int64_t peak_live_bytes = 0;  ///< The least that any arrangement could need.
};

/// Gives each arena buffer of the host, or of one device, its offset.
ArenaSize plan_memory(Schedule& schedule, const Optimizations& optimizations, const Device* device = nullptr);

/// Constants up to this size are computed once and kept. Larger ones would cost more memory than they save time.
inline constexpr int64_t max_folded_bytes = int64_t{256} << 10;

}  // namespace weft::detail
