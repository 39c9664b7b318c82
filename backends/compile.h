#pragma once

#include <optional>
#include <string>

#include "weft/core/graph/updates.h"
#include "weft/core/kernel/options.h"
#include "weft/core/kernel/registry.h"
#include "weft/core/runtime/program.h"

namespace weft {

/// The names of the built-in backends.
struct Backend {
  /// `cpu`, with oneDNN's kernels where fixed rules say that they are faster.
  static constexpr const char* automatic = "auto";
  static constexpr const char* cpu = "cpu";
  static constexpr const char* onednn = "onednn";
  /// An NVIDIA GPU.
  static constexpr const char* cuda = "cuda";
  /// An OpenCL device: the first GPU, unless the environment variable WEFT_XPU_DEVICE picks another.
  static constexpr const char* xpu = "xpu";
};

/// The kernels that `compile` uses unless it is given others. Add to it before other threads compile.
KernelRegistry& default_kernels();

struct CompileOptions {
  /// The writes to parameters that end each run.
  Updates updates{};
  std::string backend = Backend::automatic;
  /// Throw where an op would fall back to another backend.
  bool strict = false;
  /// The most host threads that a run uses. 0 is OpenMP's default.
  int threads = 0;
  Optimizations optimizations{};
  /// Throw at the first NaN or infinity that an op makes, naming the op and its line. It slows the run.
  bool trap_non_finite = false;
  /// Let `cuda` round the operands of float32 products and convolutions to TF32's 10 bits, which is faster.
  bool allow_tf32 = false;
  /// By default, `default_kernels()`.
  std::optional<KernelRegistry> kernels{};
};

/// The Program that computes `outputs`. Each of `inputs` comes from `Graph::input`.
Program compile(const Values& inputs, const Values& outputs, const CompileOptions& options = {});

/// Computes a value that depends on no input, once.
Tensor evaluate(const Value& value, const CompileOptions& options = {});

}  // namespace weft
