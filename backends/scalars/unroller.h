#pragma once

// Runs steps on names of numbers, and so writes their code.

#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "weft/backends/loops/nest.h"
#include "weft/backends/scalars/code.h"
#include "weft/core/plan/schedule.h"
#include "weft/core/plan/subgraph_op.h"

namespace weft::detail::scalars {

/// What is known of a schedule's slots, whichever function is being written.
struct SlotFacts {
  /// By slot: the view or constant step that makes it, if one does. Code looks through those.
  std::vector<const Step*> transparent;
  /// Of a loop's stack: the bits of each element of a row, if they are the same in all rows.
  std::unordered_map<SlotId, std::vector<std::optional<int64_t>>> stacks{};
};

/// The result of a solve or a Cholesky op for one square matrix and one right-hand side, which the latter lacks. All
/// three are row-major. A matrix that the op refuses trips a guard.
std::vector<Number> factorized(Code& code, const Op& op, int64_t size, const std::vector<Number>& a,
                               const std::vector<Number>& b);

class Unroller {
 public:
  /// With several `members`, each number stands for one of each, and steps must have an axis of that size.
  Unroller(const Schedule& schedule, SlotFacts& facts, int64_t members)
      : top_{schedule}, facts_(facts), members_(members) {}

  /// Adds a step's code, unless it is no tiny one.
  bool add(const Step& step);

  /// Stores the slot, which an added step computes, unless the code does already.
  void store(SlotId slot);

  const Code& code() const { return code_; }
  const std::vector<Memory>& arrays() const { return arrays_; }
  int64_t members() const { return members_; }
  /// What the steps would have cost as kernels, for each member, in statements.
  double cost_of_kernels() const { return cost_of_kernels_; }
  /// The terms that it has run, in the steps that it took and in those that it gave up on.
  int64_t effort() const { return effort_; }

 private:
  /// A value's elements in row-major order, but for the axis of the members.
  struct Elements {
    std::vector<Number> numbers;
    int64_t member_stride = 0;
  };
  struct Scope {
    const Schedule& schedule;
    std::unordered_map<SlotId, Elements> known{};
  };
  struct NotTiny {};
  class ControlFlow;

  static void insist(bool condition) {
    if (!condition) throw NotTiny();  // NOLINT(bugprone-std-exception-baseclass): `add` catches it.
  }

  void run(Scope& scope, const Step& step);
  void run_nest(Scope& scope, const Step& step, const Nest& nest);
  void run_factorization(Scope& scope, const Step& step, const KernelSetup& setup);
  void run_control_flow(Scope& scope, const Step& step);

  /// The loop of the members, or -1 if the nest only spreads constants.
  int64_t member_loop(const Scope& scope, const Step& step, const Nest& nest) const;
  /// The element at a row-major place for the first member, and `member_stride` further on for each next one.
  Number element(Scope& scope, SlotId id, int64_t place, int64_t member_stride = 0);
  Number& result(Scope& scope, SlotId slot, int64_t place, int64_t member_stride = 0);
  size_t position_in(const Elements& elements, int64_t place, int64_t member_stride) const;
  std::vector<Number> elements(Scope& scope, SlotId slot);
  /// Runs the view or the constant step that makes a slot, if it is tiny.
  void look_through(SlotId slot);
  int32_t array_of(const Memory& memory);

  Scope top_;
  SlotFacts& facts_;
  int64_t members_;
  Code code_;
  std::vector<Memory> arrays_;
  std::unordered_multimap<SlotId, int32_t> arrays_by_slot_;
  std::unordered_set<SlotId> looked_through_;
  std::vector<SlotId> journal_;  // The slots of `top_` that are known, in order.
  int depth_ = 0;
  double cost_of_kernels_ = 0;
  int64_t effort_ = 0;
};

}  // namespace weft::detail::scalars
