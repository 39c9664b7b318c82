// What the files of device kernels share.
#pragma once

#include "weft/backends/device/kernel_source.h"
#include "weft/backends/loops/c_text.h"
#include "weft/backends/loops/nest.h"
#include "weft/backends/movement.h"
#include "weft/core/kernel/kernel_table.h"

namespace weft::detail::device {

/// Adds kernels to one device's backend.
class Registrar {
 public:
  Registrar(KernelTable& kernels, std::string backend, std::function<Driver&()> driver)
      : kernels_(kernels), backend_(std::move(backend)), driver_(std::move(driver)) {}

  /// A kernel that computes. On a device without float64 it declines the nodes that have any.
  void add(const std::string& name, Layout layout, const std::vector<DType>& dtypes, KernelDef kernel) const;
  /// A kernel that only moves elements, of every dtype.
  void add_mover(const std::string& name, Layout layout, KernelDef kernel) const;

 private:
  KernelTable& kernels_;
  std::string backend_;
  std::function<Driver&()> driver_;
};

void register_conv_kernels(const Registrar& kernels);
void register_matmul_kernels(const Registrar& kernels);
void register_movement_kernels(const Registrar& kernels);
void register_nest_kernels(const Registrar& kernels);
void register_pool_kernels(const Registrar& kernels);
void register_random_kernels(const Registrar& kernels);
void register_running_kernels(const Registrar& kernels);

Launch fill_with_zeros(const KernelSetup& setup, const Memory& to, int64_t count);
/// With the number that an accumulation by `op` starts from.
Launch fill_with_identity(const KernelSetup& setup, const Memory& to, int64_t count, ScalarOp op);

/// Copies a block of elements between two memories. The nest's first array is the target.
Launch strided_copy(const KernelSetup& setup, const Memory& to, const Memory& from, const LoopNest& nest);

/// So many work items keep a large GPU busy.
inline constexpr int64_t enough_items = 1 << 18;

/// How many work items should share each of so many walks of this length.
int64_t parts_for(int64_t length, int64_t results);

/// What the sources of a nest's accesses stand for.
struct NestMemory {
  std::vector<Memory> reads, writes;
};
/// None of its accumulations has an index or an initial value.
Launch run_nest(KernelSetup& setup, const Nest& nest, const NestMemory& memory);

/// Adds up arrays of `count` elements that follow each other.
Launch add_up_parts(KernelSetup& setup, const Memory& to, const Memory& from, int64_t parts, int64_t count,
                    ScalarOp op = ScalarOp::add);

Launch prepare_scatter(KernelSetup& setup);

/// Declares `name` as the place that an index picks, or reports that it is out of range and ends the item.
void read_index(KernelSource& source, const std::string& name, const std::string& index, int64_t size, bool wraps,
                const Origin& origin);

/// Calls a library's routine.
Launch call_routine(Stream::Routine routine, const Memory& first, const Memory& second, const Memory& result);

}  // namespace weft::detail::device
