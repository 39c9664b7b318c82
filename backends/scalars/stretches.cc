// Finds the stretches of tiny steps. A stretch grows until another step needs one of its results, and runs then.

#include <algorithm>
#include <array>
#include <memory>
#include <unordered_map>

#include "weft/backends/scalars/scalars.h"
#include "weft/backends/scalars/unroller.h"

namespace weft::detail::scalars {
namespace {

constexpr int64_t most_tiny_elements = 4096, least_members = 16, most_member_elements = 512;
// Attempts that come to nothing may run this many terms, and as many more as there are steps. From then on, only steps
// of a few elements are tried. Code that is kept counts too, at a discount, as so much of it outgrows the caches.
constexpr int64_t most_wasted_effort = 200'000, few_elements = 4, discount = 5;

struct Stretch {
  Unroller unroller;
  std::vector<const Step*> steps{};
  std::unordered_map<SlotId, int32_t> uses{};  ///< Of each slot, by its own steps.
  int64_t effort = 0;                          ///< That of its own steps.
};

class StretchFinder {
 public:
  explicit StretchFinder(Schedule& schedule)
      : schedule_(schedule),
        uses_(schedule.use_counts()),
        steps_(schedule.take_steps()),
        facts_{std::vector<const Step*>(schedule.slots.size())},
        owner_(schedule.slots.size()) {}

  void run() {
    for (const Step& step : steps_) add(step);
    for (std::unique_ptr<Stretch>& stretch : open_) close(stretch);
    drop_unread();
  }

 private:
  using Place = std::unique_ptr<Stretch>;

  template <class Visit>
  static void each_read(const Step& step, const Visit& visit) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.reads(i)) visit(step.inputs[i]);
    }
  }

  void add(const Step& step) {
    bool follows = false;
    each_read(step, [&](SlotId input) { follows = follows || owner_[input] != nullptr; });
    const bool is_transparent = !follows && (step.when == Step::When::at_planning || step.traits().view != nullptr);
    if (is_transparent) {
      facts_.transparent[step.outputs[0]] = &step;
    } else if (join(step)) {
      return;
    }
    each_read(step, [&](SlotId input) {
      if (owner_[input] != nullptr) close(*owner_[input]);
    });
    schedule_.steps.push_back(step);
  }

  /// The size of the axis that a `vmap` gave the step, if the rest is tiny. Otherwise 1.
  int64_t members_of(const Step& step) const {
    const Array& output = schedule_.slots[step.outputs[0]].array;
    if (!step.origin.mapped || output.sizes.empty() || step.subgraphs) return 1;
    int64_t members = std::ranges::max(output.sizes);
    if (open_[1] && std::ranges::count(output.sizes, open_[1]->unroller.members()) > 0)
      members = open_[1]->unroller.members();
    return members >= least_members && output.count() / members <= most_member_elements ? members : 1;
  }

  bool join(const Step& step) {
    std::array<bool, 2> follows{};
    each_read(step, [&](SlotId input) {
      if (owner_[input] != nullptr) follows[owner_[input] - open_.data()] = true;
    });
    const int64_t members = members_of(step), count = schedule_.slots[step.outputs[0]].array.count();
    const bool is_tiny = count <= most_tiny_elements || step.subgraphs;
    if (--waste_ > most_wasted_effort && count > few_elements * members) return false;
    // The few directions of a Jacobian are better taken one by one, where their zeros fold.
    const bool prefers_members = members > 1 && (follows[1] || (!follows[0] && members >= 2 * least_members));
    if (prefers_members && join(step, open_[1], members)) return true;
    if (is_tiny && !follows[1] && join(step, open_[0], 1)) return true;
    return members > 1 && !prefers_members && join(step, open_[1], members);
  }

  bool join(const Step& step, Place& place, int64_t members) {
    if (place && place->unroller.members() != members) close(place);
    each_read(step, [&](SlotId input) {
      if (owner_[input] != nullptr && owner_[input] != &place) close(*owner_[input]);
    });
    if (!place) place = std::make_unique<Stretch>(Stretch{{schedule_, facts_, members}});
    const int64_t before = place->unroller.effort(), size = place->unroller.code().size();
    const bool has_joined = place->unroller.add(step);
    (has_joined ? place->effort : waste_) += place->unroller.effort() - before;
    if (!has_joined) return false;
    waste_ += (place->unroller.code().size() - size) / discount;
    place->steps.push_back(&step);
    each_read(step, [&](SlotId input) { ++place->uses[input]; });
    for (const SlotId output : step.outputs) owner_[output] = &place;
    // What has fallen this far behind its kernels will not catch up.
    const double patience = size > most_wasted_effort / 2 ? 1 : 4;
    if (place->unroller.code().size() > patience * place->unroller.cost_of_kernels() + 2 * most_tiny_elements)
      close(place);
    return true;
  }

  void close(Place& place) {
    const Place stretch = std::move(place);
    if (!stretch || stretch->steps.empty()) return;
    Step whole{Scalars{}, nullptr, {}, {}, stretch->steps.back()->origin};
    for (const Step* step : stretch->steps) {
      whole.members.push_back(step->origin);
      for (const SlotId output : step->outputs) {
        owner_[output] = nullptr;
        if (uses_[output] > stretch->uses[output]) stretch->unroller.store(output);
      }
    }
    Scalars op{stretch->unroller.code().finished(), stretch->unroller.arrays(), stretch->unroller.members()};
    // A nest that is alone is better off fused with its neighbours.
    const bool is_one_nest = stretch->steps.size() == 1 && stretch->steps[0]->traits().nest != nullptr;
    if (is_one_nest || cost_of(op) > stretch->unroller.cost_of_kernels() || !bind_arguments(op, whole)) {
      for (const Step* step : stretch->steps) schedule_.steps.push_back(*step);
      waste_ += stretch->effort;
      return;
    }
    const bool has_guards = std::ranges::count(op.statements, Statement::Kind::guard, &Statement::kind) > 0;
    whole.entry = &schedule_.table->at(has_guards ? "scalars_with_guards" : "scalars", schedule_.host, f64);
    whole.op = std::move(op);
    schedule_.steps.push_back(std::move(whole));
  }

  /// In statements, for each member.
  static double cost_of(const Scalars& op) {
    // Members lie apart in memory, so each is loaded and stored alone.
    constexpr double across_members = 8;
    double cost = 0;
    for (const Statement& statement : op.statements) {
      const bool moves = statement.kind == Statement::Kind::load || statement.kind == Statement::Kind::store;
      cost += moves && op.members > 1 ? across_members : statement.kind == Statement::Kind::compute || moves ? 1 : 0;
    }
    return cost;
  }

  /// Lists the slots that the code uses, and has it name them by their positions. False if it writes none.
  static bool bind_arguments(Scalars& op, Step& step) {
    std::vector<bool> is_used(op.arrays.size());
    for (const Statement& statement : op.statements) {
      if (statement.array >= 0 && statement.kind != Statement::Kind::assign) is_used[statement.array] = true;
    }
    std::unordered_map<SlotId, int32_t> outputs, inputs;
    for (const Memory& memory : op.arrays) {
      if (memory.is_output && outputs.try_emplace(memory.argument, outputs.size()).second)
        step.outputs.push_back(memory.argument);
    }
    for (size_t k = 0; k < op.arrays.size(); ++k) {
      const SlotId slot = op.arrays[k].argument;
      if (is_used[k] && !outputs.contains(slot) && inputs.try_emplace(slot, inputs.size()).second)
        step.inputs.push_back(slot);
    }
    for (Memory& memory : op.arrays) {
      memory.is_output = outputs.contains(memory.argument);
      const auto input = inputs.find(memory.argument);
      memory.argument = memory.is_output ? outputs[memory.argument] : input != inputs.end() ? input->second : -1;
    }
    return !step.outputs.empty();
  }

  /// Drops the views and constants that only code has looked through.
  void drop_unread() {
    std::vector<int32_t> uses = schedule_.use_counts();
    for (size_t s = schedule_.steps.size(); s-- > 0;) {
      Step& step = schedule_.steps[s];
      const SlotId output = step.outputs[0];
      if (facts_.transparent[output] == nullptr || uses_[output] == 0 ||
          std::ranges::any_of(step.outputs, [&](SlotId slot) { return uses[slot] > 0; }))
        continue;
      each_read(step, [&](SlotId input) { --uses[input]; });
      step.entry = nullptr;
    }
    std::erase_if(schedule_.steps, [](const Step& step) { return step.entry == nullptr; });
  }

  Schedule& schedule_;
  std::vector<int32_t> uses_;
  std::vector<Step> steps_;
  SlotFacts facts_;
  std::array<Place, 2> open_;  // Without members, and with them.
  std::vector<Place*> owner_;  // By slot, while its stretch is open.
  int64_t waste_ = 0;
};

}  // namespace

void compile_tiny_steps(Schedule& schedule) { StretchFinder(schedule).run(); }

}  // namespace weft::detail::scalars
