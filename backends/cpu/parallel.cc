#include "weft/backends/cpu/parallel.h"

#include <algorithm>
#include <exception>

#include <omp.h>

#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

// About 4 us, which repays the fork, the join and the trip of the data to another core.
constexpr double work_per_task = 40'000;

}  // namespace

int default_threads() { return omp_get_max_threads(); }

Team::Team(int threads, double work, int64_t parts)
    : threads_(threads),
      tasks_(static_cast<int>(
          std::clamp(std::min(work / work_per_task, static_cast<double>(parts)), 1.0, static_cast<double>(threads)))) {}

Range Team::share(int task, int64_t count, int64_t granule) const {
  if (tasks_ == 1) return {0, count};
  const int64_t granules = ceil_div(count, granule);
  return {granules * task / tasks_ * granule, std::min(granules * (task + 1) / tasks_ * granule, count)};
}

void Team::fork(void (*call)(const void*, int), const void* body) const {
  std::exception_ptr failure;
  int failed_task = tasks_;
  // Every region asks for all threads, because OpenMP allocates whenever the size of the team changes.
#pragma omp parallel for num_threads(threads_) schedule(static, 1)
  for (int task = 0; task < tasks_; ++task) {
    try {
      call(body, task);
    } catch (...) {
#pragma omp critical(weft_failure)
      if (task < failed_task) {
        failed_task = task;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace weft::detail::cpu
