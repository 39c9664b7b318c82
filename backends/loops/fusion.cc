#include "weft/backends/loops/fusion.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "weft/backends/loops/fused_steps.h"
#include "weft/backends/loops/joining.h"
#include "weft/ops/shape/reshape_op.h"

namespace weft::detail {
namespace {

// A longer body's values no longer fit in registers, or its blocks in a CPU's first cache.
constexpr size_t max_terms = 160;
// A smaller array is read from the first cache, in whatever order, and however often.
constexpr int64_t large_count = 2048;
// A nest that moved up past more steps would hold its results for too long.
constexpr int64_t max_hoisting = 48;

/// Steps that run as one nest, or a step that is no nest.
struct Group {
  Nest nest;
  std::vector<int32_t> members;
  int64_t time = 0;  ///< Groups run in this order.
  /// While nothing else has read one of its results, it can move down to join a later step.
  bool is_open = true;

  bool is_nest() const { return !nest.terms.empty(); }
};

class Fuser {
 public:
  Fuser(Schedule& schedule, const std::string& backend, FusionLimits limits)
      : schedule_(schedule),
        steps_(schedule.take_steps()),
        translator_(schedule, steps_, backend),
        limits_(limits),
        writer_(schedule.buffers.size()),
        must_exist_(schedule.buffers.size()),
        last_reader_(schedule.buffers.size()) {
    for (const SlotId result : schedule.results) must_exist_[buffer_of(result)] = true;
    for (const Schedule::Write& write : schedule.writes) must_exist_[buffer_of(write.value)] = true;
    leaves_plan_ = must_exist_;
    for (int32_t s = 0; s < std::ssize(steps_); ++s) {
      each_read(steps_[s], [&, is_nest = translator_.may_fuse(steps_[s])](BufferId buffer) {
        last_reader_[buffer] = s;
        if (!is_nest) must_exist_[buffer] = true;
      });
    }
  }

  void run() {
    for (int32_t s = 0; s < std::ssize(steps_); ++s) {
      Group group{translator_.may_fuse(steps_[s]) ? translator_.nest_of(s) : Nest{}, {s}};
      group.is_nest() ? add_nest(std::move(group)) : add_other(std::move(group));
    }
    std::vector<Group*> order;
    for (Group& group : groups_) {
      if (!group.members.empty()) order.push_back(&group);
    }
    std::ranges::sort(order, {}, &Group::time);
    drop_unread(order);
    hoist(order);
    drop_unread(order);
    for (const auto& [buffer, group] : recomputed_) schedule_.buffers[buffer].kind = Buffer::Kind::inner;
    place_views(order);
    for (Group* group : order) emit(*group);
  }

 private:
  BufferId buffer_of(SlotId slot) const { return schedule_.slots[slot].buffer; }

  template <class Visit>
  void each_read(const Step& step, const Visit& visit) const {
    for (size_t i = 0; i < step.inputs.size() && step.when != Step::When::never; ++i) {
      if (step.reads(i)) visit(buffer_of(step.inputs[i]));
    }
  }

  void add_other(Group group) {
    const Step& step = steps_[group.members[0]];
    each_read(step, [&](BufferId buffer) {
      materialize(buffer);
      if (writer_[buffer] != nullptr) writer_[buffer]->is_open = false;
    });
    if (step.op.get_if<Fence>() != nullptr) materialize(buffer_of(step.outputs[0]));
    group.is_open = false;
    group.time = clock_++;
    Group* added = &groups_.emplace_back(std::move(group));
    if (step.when == Step::When::never) return;
    for (const SlotId output : step.outputs) writer_[buffer_of(output)] = added;
  }

  void add_nest(Group group) {
    if (!limits_.on_device) translator_.inline_numbers(group.nest);
    for (int32_t read = 0; read < std::ssize(group.nest.reads); ++read) {
      const auto found = recomputed_.find(group.nest.reads[read].source);
      if (found == recomputed_.end()) continue;
      if (substitute(found->second, group, read)) {
        read = -1;
      } else {
        materialize(found->first);
      }
    }
    const BufferId result = group.nest.writes[0].source;
    if (!must_exist_[result] && is_worth_recomputing(group.nest, group.members.back())) {
      recomputed_.emplace(result, std::move(group));
    } else {
      place(std::move(group));
    }
  }

  /// Whether the one value that the nest stores should be computed by each reader instead.
  bool is_worth_recomputing(const Nest& nest, int32_t step) const {
    const int64_t count = nest.count();
    const ArrayAccess& result = nest.writes[0];
    if (count < large_count || nest.writes.size() > 1 || result.length > 1 ||
        nest.terms.back().kind != Term::Kind::store) {
      return false;
    }
    const auto bytes = static_cast<double>(count * std::max(size_of(result.dtype), size_of(f32)));
    // What waits for the backward pass leaves the near caches. An operand that waits as long anyway is free.
    constexpr int32_t near = 32;
    const int32_t last_use = last_reader_[result.source];
    bool waits_in_vain = last_use > step + 2 * near;
    double loads = 0;  // In units of loading the value itself.
    for (const ArrayAccess& access : nest.reads) {
      const int64_t footprint = std::min(nest.footprint(access), count);
      if (footprint == count && access.length == 1 && fastest_loop(access) != fastest_loop(result)) return false;
      waits_in_vain = waits_in_vain && (footprint < count || last_reader_[access.source] > last_use - near);
      loads += static_cast<double>(footprint * size_of(access.dtype)) / bytes;
    }
    // In additions. A value that is kept costs a store and a load, and far more if no cache holds it.
    constexpr double load_cost = 6, beyond_caches = 16 << 20;
    const double cost_of_keeping =
        bytes >= beyond_caches && loads <= 0.5 ? max_terms / 2.0 : (waits_in_vain ? 3 : 2) * load_cost;
    return nest.cost() + loads * load_cost <= cost_of_keeping;
  }

  /// Lets a value that was left to its readers be stored after all.
  void materialize(BufferId buffer) {
    if (auto found = recomputed_.extract(buffer)) place(std::move(found.mapped()));
  }

  bool fits(const Nest& first, const Nest& second) const {
    const auto arrays = [](const Nest& nest) { return nest.reads.size() + nest.writes.size(); };
    return first.terms.size() + second.terms.size() <= max_terms &&
           arrays(first) + arrays(second) <= limits_.max_arrays;
  }

  /// Computes in `reader` what it would load through one of its reads.
  bool substitute(const Group& value, Group& reader, int32_t read) const {
    const ArrayAccess& access = reader.nest.reads[read];
    const int64_t count = reader.nest.count();
    // No element is computed twice, and no index goes unchecked.
    if (!is_only_loaded(reader.nest, read) || reader.nest.footprint(access) < count || !fits(value.nest, reader.nest) ||
        (count < value.nest.count() && std::ranges::any_of(value.nest.terms, &Term::can_fail))) {
      return false;
    }
    auto both = in_same_loops(value.nest, value.nest.writes[0], reader.nest, access);
    if (!both) return false;
    auto& [joined, second] = *both;
    const int64_t store = std::ssize(joined.terms) - 1;
    append_body(joined, second);
    joined.drop(store);
    joined.prune();
    reader.nest = std::move(joined);
    reader.members.insert(reader.members.begin(), value.members.begin(), value.members.end());
    return true;
  }

  /// Moves `second` into `first`, if those two accesses to one buffer pair their iterations off.
  bool merge(Group& first, const ArrayAccess& of_first, Group& second, const ArrayAccess& of_second) const {
    const int64_t count = second.nest.count();
    if (first.nest.count() != count || of_first.length + of_second.length > 2 || !fits(first.nest, second.nest) ||
        second.nest.footprint(of_second) != count) {
      return false;
    }
    std::optional<std::pair<Nest, Nest>> both;
    if (first.nest.sizes != second.nest.sizes || of_first != of_second) {
      if (std::ranges::any_of(of_second.strides, [](int64_t stride) { return stride < 0; })) return false;
      both = in_same_loops(first.nest, of_first, second.nest, of_second);
      if (!both) return false;
    }
    Nest &a = both ? both->first : first.nest, &b = both ? both->second : second.nest;
    if (!can_follow(a, b) || (limits_.on_device && !reduces_alike(a, b))) return false;
    // Whatever order the loops took, half of the arrays would be read across.
    if (count >= large_count && fastest_loop(a) != fastest_loop(b) && std::min(fastest_loop(a), fastest_loop(b)) >= 0) {
      return false;
    }
    append_body(a, b);
    if (both) first.nest = std::move(a);
    first.members.insert(first.members.end(), second.members.begin(), second.members.end());
    second = {};
    return true;
  }

  /// Gives a nest its time, together with the open groups that it can join.
  void place(Group group) {
    Group* home = &group;
    std::vector<BufferId> sources(group.nest.reads.size());
    std::ranges::transform(group.nest.reads, sources.begin(), &ArrayAccess::source);
    for (const BufferId source : sources) {
      Group* writer = writer_[source];
      if (writer == nullptr || writer == home || !writer->is_open) continue;
      const auto read = std::ranges::find(home->nest.reads, source, &ArrayAccess::source);
      if (merge(*writer, *std::ranges::find(writer->nest.writes, source, &ArrayAccess::source), *home, *read)) {
        own_writes(*(home = writer));
      } else {
        writer->is_open = false;
      }
    }
    if (home == &group) own_writes(*(home = &groups_.emplace_back(std::move(group))));
    home->time = clock_++;
  }

  void own_writes(Group& group) {
    for (const ArrayAccess& access : group.nest.writes) writer_[access.source] = &group;
  }

  void hoist(const std::vector<Group*>& order) {
    std::vector<Group*> last_user(writer_.size());
    for (Group* group : order) {
      if (!group->is_nest() || group->nest.count() < large_count) continue;
      Group* home = group;
      for (size_t read = 0; read < group->nest.reads.size() && home == group; ++read) {
        Group* earlier = last_user[group->nest.reads[read].source];
        if (earlier != nullptr && hoist_into(*earlier, *group, group->nest.reads[read])) own_writes(*(home = earlier));
      }
      for (const ArrayAccess* access : home->nest.accesses()) {
        if (home->nest.footprint(*access) == home->nest.count()) last_user[access->source] = home;
      }
    }
  }

  bool hoist_into(Group& earlier, Group& group, const ArrayAccess& shared) const {
    const auto is_late = [&](const ArrayAccess& access) {
      return writer_[access.source] != nullptr && writer_[access.source]->time > earlier.time;
    };
    // A parameter's new value is written in place only by a step that can go last.
    const auto leaves = [&](const ArrayAccess& access) { return leaves_plan_[access.source]; };
    if (group.time - earlier.time > max_hoisting || std::ranges::any_of(group.nest.reads, is_late) ||
        std::ranges::any_of(group.nest.writes, leaves) || std::ranges::any_of(earlier.nest.writes, leaves)) {
      return false;
    }
    return std::ranges::any_of(earlier.nest.accesses(), [&](const ArrayAccess* access) {
      return access->source == shared.source && merge(earlier, *access, group, shared);
    });
  }

  /// Drops the stores that nothing loads.
  void drop_unread(std::vector<Group*>& order) const {
    std::vector<bool> is_read = leaves_plan_;
    for (size_t g = order.size(); g-- > 0;) {
      Nest& nest = order[g]->nest;
      if (order[g]->members.empty()) continue;
      if (!order[g]->is_nest()) {
        each_read(steps_[order[g]->members[0]], [&](BufferId buffer) { is_read[buffer] = true; });
        continue;
      }
      bool has_changed = false;
      for (Term& term : nest.terms) {
        if (!term.writes() || is_read[nest.access_of(term).source]) continue;
        schedule_.buffers[nest.access_of(term).source].kind = Buffer::Kind::inner;
        nest.drop(&term - nest.terms.data());
        has_changed = true;
      }
      if (has_changed) nest.prune();
      if (nest.terms.empty()) order[g]->members.clear();
      for (const ArrayAccess& access : nest.reads) is_read[access.source] = true;
    }
    std::erase_if(order, [](const Group* group) { return group->members.empty(); });
  }

  /// A view does nothing, but a printed plan should show it after what it views, or not at all if that is gone.
  void place_views(std::vector<Group*>& order) const {
    for (Group*& group : order) {
      const Step& step = steps_[group->members[0]];
      if (step.when != Step::When::never) continue;
      const BufferId viewed = buffer_of(step.outputs[0]);
      if (writer_[viewed] != nullptr) group->time = std::max(group->time, writer_[viewed]->time + 1);
      if (schedule_.buffers[viewed].kind == Buffer::Kind::inner) group = nullptr;
    }
    std::erase(order, nullptr);
    std::ranges::stable_sort(order, {}, &Group::time);
  }

  void emit(Group& group) {
    std::ranges::sort(group.members);
    group.members.erase(std::unique(group.members.begin(), group.members.end()), group.members.end());
    // A step that is alone stays as it is, unless only a nest can be cut into tiles.
    const Step& first = steps_[group.members[0]];
    const bool stays =
        !group.is_nest() || (group.members.size() == 1 &&
                             ((limits_.on_device && first.outputs.size() == 1) || first.traits().cuts != nullptr));
    if (stays) return schedule_.steps.push_back(first);
    schedule_.steps.push_back(translator_.step_of(std::move(group.nest), group.members));
  }

  Schedule& schedule_;
  std::vector<Step> steps_;
  FusedSteps translator_;
  FusionLimits limits_;
  std::deque<Group> groups_;
  int64_t clock_ = 0;
  // By buffer.
  std::vector<Group*> writer_;
  std::vector<bool> must_exist_, leaves_plan_;
  std::vector<int32_t> last_reader_;
  std::unordered_map<BufferId, Group> recomputed_;
};

}  // namespace

void fuse_nests(Schedule& schedule, const std::string& backend, FusionLimits limits) {
  Fuser(schedule, backend, limits).run();
}

}  // namespace weft::detail
