// What the files of device kernels share.
#pragma once

#include "weft/backends/device/expressions.h"
#include "weft/backends/device/kernel_source.h"
#include "weft/backends/loops/scalar_ops.h"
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

/// The dtypes of these kinds that kernels compute in: all but the 16-bit floats.
std::vector<DType> computed_dtypes(Kinds kinds);

void register_conv_kernels(const Registrar& kernels);
void register_elementwise_kernels(const Registrar& kernels);
void register_index_kernels(const Registrar& kernels);
void register_matmul_kernels(const Registrar& kernels);
void register_movement_kernels(const Registrar& kernels);
void register_pool_kernels(const Registrar& kernels);
void register_random_kernels(const Registrar& kernels);
void register_reduce_kernels(const Registrar& kernels);
void register_running_kernels(const Registrar& kernels);

Launch fill_with_zeros(const KernelSetup& setup, const Memory& to, int64_t count);

/// Copies a block of elements between two memories. The nest's first array is the target.
Launch strided_copy(const KernelSetup& setup, const Memory& to, const Memory& from, const LoopNest& nest);

/// Combines elements with a primitive, in an order that depends only on the sizes. The nest's first array is the
/// row-major result, with strides of 0 along what is reduced.
struct Folding {
  ScalarOp primitive;
  LoopNest nest;
  bool negates = false;
};
Launch fold(KernelSetup& setup, const Memory& to, const Memory& from, const Folding& folding);

/// Calls a library's routine.
Launch call_routine(Stream::Routine routine, const Memory& first, const Memory& second, const Memory& result);

}  // namespace weft::detail::device
