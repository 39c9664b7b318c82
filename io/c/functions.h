#pragma once

// Schedules as C functions.

#include <map>
#include <string>
#include <vector>

#include "weft/core/plan/schedule.h"
#include "weft/io/c/source.h"

namespace weft::detail::c {

/// The kernels of the cpu backend that have C. Ops without one are decomposed.
KernelTable exportable_kernels();

class Functions {
 public:
  /// `name_of` gives a parameter's member in the state.
  explicit Functions(std::function<std::string(const Parameter&)> name_of) : name_of_(std::move(name_of)) {}

  /// The statements that run a lowered schedule on pointers of these names.
  std::string statements(Schedule schedule, const std::vector<std::string>& inputs,
                         const std::vector<std::string>& outputs);

  /// The constants and functions that those use.
  const std::string& definitions() const { return definitions_; }
  const Workspace& workspace() const { return workspace_; }

 private:
  class Writer;

  std::function<std::string(const Parameter&)> name_of_;
  Workspace workspace_;
  std::string definitions_;
  int constants_ = 0, bodies_ = 0;
};

}  // namespace weft::detail::c
