#pragma once

// Between the steps of a schedule and nests whose accesses name its buffers.

#include <map>
#include <string>
#include <vector>

#include "weft/backends/loops/nest.h"
#include "weft/core/plan/schedule.h"

namespace weft::detail {

class FusedSteps {
 public:
  /// `steps` have been taken from the schedule. A term's site is a position among them.
  FusedSteps(Schedule& schedule, const std::vector<Step>& steps, std::string backend);

  /// Whether the step's kernel is one of the backend's that may be a nest.
  bool may_fuse(const Step& step) const;

  /// The nest of such a step. It has no terms if the step is no nest after all, or has no iterations.
  Nest nest_of(int32_t position) const;

  /// Makes literals of the numbers that the nest loads from constants.
  void inline_numbers(Nest& nest) const;

  /// The step that runs a nest, which stands for those steps.
  Step step_of(Nest nest, const std::vector<int32_t>& members);

 private:
  /// The bits of the one number that the access reaches, if the plan knows them already.
  std::optional<int64_t> known_number(const ArrayAccess& access) const;
  SlotId slot_of(const Nest& nest, const ArrayAccess& access);

  Schedule& schedule_;
  const std::vector<Step>& steps_;
  std::string backend_;
  std::vector<SlotId> whole_slot_;  // By buffer.
  std::vector<bool> is_computed_;   // By buffer.
  std::map<std::vector<Term>, Op> ops_;
};

}  // namespace weft::detail
