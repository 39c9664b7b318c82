// MPI's default is to end the job at any error of its own, so no status needs checking.
#include <algorithm>
#include <cstdlib>
#include <exception>
#include <thread>
#include <utility>

#include <mpi.h>
#include <omp.h>

#include "weft/nn/parallel/ranks.h"
#include "weft/nn/parallel/transport.h"

namespace weft {
namespace detail {
namespace {

int count_of(size_t count) {
  require(std::in_range<int>(count), "MPI cannot send {} elements at once", count);
  return static_cast<int>(count);
}

bool says(int (*question)(int*)) {
  int answer = 0;
  question(&answer);
  return answer != 0;
}

/// Started by no launcher, Open MPI would run a daemon and listen on the network, for a job of one process.
bool was_launched() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

int ranks_on_this_machine() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int count = 1;
  MPI_Comm_size(machine, &count);
  MPI_Comm_free(&machine);
  return count;
}

class Mpi final : public Transport {
 public:
  Mpi() : owns_mpi_(!says(MPI_Initialized)) {
    int provided = 0;
    if (owns_mpi_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int cores = static_cast<int>(std::thread::hardware_concurrency()) / ranks_on_this_machine();
    threads = std::clamp(cores, 1, omp_get_max_threads());
  }
  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;

  /// After an error the others may wait for this rank for ever. Leaving without a farewell makes mpirun end them.
  ~Mpi() override {
    if (owns_mpi_ && std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  void broadcast(std::span<std::byte> bytes) override {
    MPI_Bcast(bytes.data(), count_of(bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD);
  }

  void sum(Tensor& tensor) override {
    const DType real = real_dtype(tensor.dtype());
    MPI_Allreduce(MPI_IN_PLACE, tensor.bytes().data(), count_of(tensor.bytes().size() / size_of(real)),
                  real == f32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }

 private:
  bool owns_mpi_;
};

}  // namespace
}  // namespace detail

nn::Ranks nn::Ranks::of_mpi() {
  static std::weak_ptr<detail::Transport> shared;
  require(!detail::says(MPI_Finalized), "Ranks::of_mpi: MPI has ended, and cannot start again; keep the first Ranks");
  Ranks ranks;
  ranks.transport_ = shared.lock();
  if (!ranks.transport_ && (detail::says(MPI_Initialized) || detail::was_launched())) {
    shared = ranks.transport_ = std::make_shared<detail::Mpi>();
  }
  return ranks;
}

}  // namespace weft
