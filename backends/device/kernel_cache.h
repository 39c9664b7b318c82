#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace weft::detail::device {

class Driver;

/// A driver's handle of a compiled program.
using Module = std::shared_ptr<void>;

struct BuiltKernel {
  Module module;
  std::string name;
};

/// The kernels that one device has built, by their source. Programs are also kept on disk, for later processes.
class KernelCache {
 public:
  explicit KernelCache(Driver& driver) : driver_(driver) {}

  /// Builds those that are new as one program, because each program costs far more than each kernel in it.
  std::vector<BuiltKernel> get(const std::vector<std::string>& sources);

 private:
  Module build(const std::string& program);

  Driver& driver_;
  std::mutex mutex_;
  std::unordered_map<std::string, BuiltKernel> kernels_;
};

}  // namespace weft::detail::device
