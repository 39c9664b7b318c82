#pragma once

#include <cstdint>

namespace weft::detail::cpu {

int default_threads();

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

/// A division of work into tasks. It is fixed when a kernel is prepared, so results do not depend on which threads
/// turn up.
class Team {
 public:
  /// As many tasks as `work` repays, counted in simple operations on an element, and at most `parts`.
  Team(int threads, double work, int64_t parts);

  int tasks() const { return tasks_; }

  /// A task's share of `count` items. It starts at a multiple of `granule`.
  Range share(int task, int64_t count, int64_t granule = 1) const {
    return tasks_ == 1 ? Range{0, count} : share_of_several(task, count, granule);
  }

  /// Calls `body(task)` for each task. If several throw, the first task's exception goes on.
  template <class Body>
  void run(const Body& body) const {
    if (tasks_ == 1) return body(0);
    fork([](const void* erased, int task) { (*static_cast<const Body*>(erased))(task); }, &body);
  }

  /// Calls `body(i)` for each i below `count`.
  template <class Body>
  void for_each(int64_t count, const Body& body) const {
    run([&](int task) {
      const Range range = share(task, count);
      for (int64_t i = range.begin; i < range.end; ++i) body(i);
    });
  }

 private:
  Range share_of_several(int task, int64_t count, int64_t granule) const;
  void fork(void (*call)(const void* body, int task), const void* body) const;

  int threads_, tasks_;
};

}  // namespace weft::detail::cpu
