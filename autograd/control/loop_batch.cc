// A loop under `vmap`.
#include <algorithm>

#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/vmap/batching.h"
#include "weft/ops/batch.h"
#include "weft/ops/ops.h"
#include "weft/ops/rules.h"

namespace weft::detail {
namespace {

/// One try at the loop for all members, given which of its carried values are mapped.
class MappedLoop {
 public:
  MappedLoop(const Scan& scan, const Batch& b, const std::vector<bool>& is_mapped)
      : scan_(scan), b_(b), is_mapped_(is_mapped), builder_(b.inputs[0].graph()) {
    for (int64_t i = 0; i < std::ssize(b.inputs); ++i) {
      const Value input = is_mapped[i] ? b.mapped(i) : b.inputs[i];
      arguments_.push_back(i < scan.carried    ? builder_.carry(input)
                           : scan.is_sliced(i) ? builder_.slice(is_mapped[i] ? moved_axis(input, 0, 1) : input)
                                               : builder_.capture(input));
    }
    const auto own = [&](int64_t input) { return input >= 0 && !is_mapped[input] ? arguments_[input] : Value(); };
    counter_ = own(scan.counter);
    condition_ = own(scan.condition);
    steps_ = own(scan.steps);
    if (differs(scan.condition) || differs(scan.steps)) {
      step_active_members();
    } else {
      results_ = batched(builder_.body(), *scan.body, arguments_, b.size);
    }
  }

  /// The carried values that the step makes mapped.
  std::vector<int64_t> newly_mapped() const {
    std::vector<int64_t> found;
    for (int64_t k = 0; k < scan_.carried; ++k) {
      if (!is_mapped_[k] && results_[k].rank() > b_.types[k]->rank()) found.push_back(k);
    }
    return found;
  }

  Values outputs() {
    for (int64_t k = 0; k < scan_.carried; ++k) {
      if (is_mapped_[k]) results_[k] = with_members(results_[k], b_.types[k]->rank(), b_.size);
    }
    results_.insert(results_.begin() + scan_.carried, more_carried_.begin(), more_carried_.end());
    Scan scan = builder_.op(results_, scan_.length, scan_.reverse);
    scan.counter = builder_.position_of(counter_);
    scan.condition = builder_.position_of(condition_);
    scan.steps = builder_.position_of(steps_);
    scan.problem = scan_.problem;
    scan.maps = scan_.maps;
    Values all = apply_all(b_.with_attributes(scan), builder_.inputs());
    all.erase(all.begin() + scan_.carried, all.begin() + scan.carried);
    all.resize(b_.results.size());
    for (size_t k = scan_.carried; k < all.size(); ++k) {
      if (all[k].rank() > b_.results[k].rank()) all[k] = moved_axis(all[k], 1, 0);
    }
    return all;
  }

 private:
  bool differs(int64_t input) const { return input >= 0 && is_mapped_[input]; }

  /// Members take different numbers of steps. The loop gets a counter and an end of its own.
  void step_active_members() {
    const Graph outer = b_.inputs[0].graph();
    Value first = zeros(outer, {}, i64);
    if (scan_.steps >= 0) {
      const Value most = relu(reshape(detached_max(b_.inputs[scan_.steps], {}), {}));
      steps_ = builder_.capture(most);
      if (scan_.reverse) first = most - 1;
    }
    counter_ = builder_.carry(first);
    more_carried_.push_back(counter_ + (scan_.reverse ? -1 : 1));

    const Value active = scan_.steps >= 0 ? counter_ < arguments_[scan_.steps] : arguments_[scan_.condition];
    const Donor donor(active);
    Values given = arguments_;
    for (size_t i = 0; i < given.size(); ++i) given[i] = is_mapped_[i] ? donor(given[i]) : given[i];
    results_ = batched(builder_.body(), *scan_.body, given, b_.size);
    for (int64_t k = 0; k < scan_.carried; ++k) {
      results_[k] = by_member(active, with_members(results_[k], b_.types[k]->rank(), b_.size), arguments_[k]);
    }
    if (scan_.condition >= 0) {
      condition_ = builder_.carry(any(b_.mapped(scan_.condition)));
      more_carried_.push_back(any(results_[scan_.condition]));
    }
  }

  const Scan& scan_;
  const Batch& b_;
  std::vector<bool> is_mapped_;
  ScanBuilder builder_;
  Values arguments_, results_, more_carried_;
  Value counter_, condition_, steps_;  // Of the new body.
};

}  // namespace

Values Scan::batch(const Batch& b) const {
  std::vector<bool> is_mapped(b.inputs.size());
  for (size_t i = 0; i < is_mapped.size(); ++i) is_mapped[i] = b.is_mapped(i);
  // A carried value is mapped from the start if any step maps it.
  while (true) {
    const bool ends_differ = (condition >= 0 && is_mapped[condition]) || (steps >= 0 && is_mapped[steps]);
    if (ends_differ) std::fill_n(is_mapped.begin(), carried, true);
    MappedLoop loop(*this, b, is_mapped);
    const std::vector<int64_t> more = loop.newly_mapped();
    if (more.empty()) return loop.outputs();
    for (const int64_t k : more) is_mapped[k] = true;
  }
}

}  // namespace weft::detail
