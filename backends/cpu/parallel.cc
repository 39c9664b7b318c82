#include "weft/backends/cpu/parallel.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>

#include <omp.h>

#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

// About 4 us, which repays the fork, the join and the trip of the data to another core.
constexpr double work_per_task = 40'000;

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// OpenMP's threads spin for one that is not running, so on a busy machine half of them can be faster than all. This
/// keeps account of that for one calling thread. It halves the team when that would have saved time, and tries the
/// larger one again after a pause.
class Crowding {
 public:
  int threads(int wanted, Clock::time_point now) {
    if (halvings_ > 0 && now >= retry_) {
      --halvings_;
      lost_ = {};
      retry_ = now + pause_;
    }
    return std::max(wanted >> halvings_, 1);
  }

  /// `share` is about what one thread's tasks took.
  void record(Clock::time_point start, Clock::time_point end, Clock::duration share) {
    // A team on trial gets less patience, as it holds up other programs too.
    const bool is_on_trial = end < retry_;
    lost_ = std::max<Clock::duration>(lost_ + (end - start) - share * (is_on_trial ? 6 : 7) / 4, -tolerance);
    if (lost_ < (is_on_trial ? tolerance / 3 : tolerance)) return;
    ++halvings_;
    lost_ = {};
    pause_ = is_on_trial ? std::min<Clock::duration>(4 * pause_, 1s) : 60ms;
    retry_ = end + pause_;
  }

 private:
  static constexpr Clock::duration tolerance = 12ms;

  int halvings_ = 0;
  Clock::duration lost_{}, pause_{};
  Clock::time_point retry_{};
};

}  // namespace

int default_threads() { return omp_get_max_threads(); }

Team::Team(int threads, double work, int64_t parts)
    : threads_(threads),
      tasks_(static_cast<int>(
          std::clamp(std::min(work / work_per_task, static_cast<double>(parts)), 1.0, static_cast<double>(threads)))) {}

Range Team::share_of_several(int task, int64_t count, int64_t granule) const {
  const int64_t granules = ceil_div(count, granule);
  return {granules * task / tasks_ * granule, std::min(granules * (task + 1) / tasks_ * granule, count)};
}

void Team::fork(void (*call)(const void*, int), const void* body) const {
  thread_local Crowding crowding;
  const Clock::time_point start = Clock::now();
  const int threads = crowding.threads(threads_, start);
  if (threads == 1) {
    for (int task = 0; task < tasks_; ++task) call(body, task);
    return;
  }
  std::exception_ptr failure;
  int failed_task = tasks_;
  std::array<Clock::duration, 2> samples{};  // Of the first task and the last, which are seldom both held up.
  // Every region asks for all threads, because OpenMP allocates whenever the size of the team changes.
#pragma omp parallel for num_threads(threads) schedule(static, 1)
  for (int task = 0; task < tasks_; ++task) {
    const Clock::time_point begin = Clock::now();
    try {
      call(body, task);
    } catch (...) {
#pragma omp critical(weft_failure)
      if (task < failed_task) {
        failed_task = task;
        failure = std::current_exception();
      }
    }
    if (task == 0 || task == tasks_ - 1) samples[task == 0 ? 0 : 1] = Clock::now() - begin;
  }
  crowding.record(start, Clock::now(), std::ranges::min(samples) * ceil_div(tasks_, threads));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace weft::detail::cpu
