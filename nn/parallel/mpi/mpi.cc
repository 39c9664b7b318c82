// MPI's default is to end the job at any error of its own, so no status needs checking.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <thread>
#include <utility>

#include <mpi.h>
#include <omp.h>

#include "weft/nn/parallel/transport.h"

namespace weft::nn {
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

/// What the ranks tell each other before each message, so that none waits for one that will not send it. Each field
/// becomes its maximum over the ranks.
struct Roll {
  int64_t leaver = -1, gives_up = 0, bytes = 0, minus_bytes = 0;
};

/// The rank that has left the job, or -1. It outlasts the Ranks of a program that ends MPI itself.
int64_t leaver = -1;

Roll call_roll(Roll roll) {
  if (leaver >= 0) return {leaver};
  const bool is_leaving = roll.leaver >= 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, &roll, sizeof(roll) / sizeof(int64_t), MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD, &request);
  // MPI spins as it waits, and the others may have much work left.
  for (int done = 0; is_leaving && done == 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  leaver = roll.leaver;
  return roll;
}

void meet(int64_t bytes) {
  const Roll all = call_roll({.bytes = bytes, .minus_bytes = -bytes});
  require(all.leaver < 0, "Ranks: rank {} has left the job, and this one still needs it", all.leaver);
  require(all.gives_up == 0, "DataParallel: the step failed on another rank");
  require(all.bytes == -all.minus_bytes, "Ranks: the ranks do not make the same calls: one sends {} bytes, and one {}",
          all.bytes, -all.minus_bytes);
}

/// MPI calls this as it ends, whoever ends it.
int leave(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  call_roll({.leaver = rank});
  return MPI_SUCCESS;
}

}  // namespace

class Ranks::Mpi final : public Transport {
 public:
  Mpi() : owns_mpi_(!says(MPI_Initialized)) {
    int provided = 0;
    if (owns_mpi_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    static int key = MPI_KEYVAL_INVALID;
    if (key == MPI_KEYVAL_INVALID) {
      MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave, &key, nullptr);
      MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int cores = static_cast<int>(std::thread::hardware_concurrency()) / ranks_on_this_machine();
    threads = std::clamp(cores, 1, omp_get_max_threads());
  }
  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;

  /// After an error, leaving without a farewell makes mpirun end the others at once.
  ~Mpi() override {
    if (owns_mpi_ && std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  void broadcast(std::span<std::byte> bytes) override {
    meet(std::ssize(bytes));
    MPI_Bcast(bytes.data(), count_of(bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD);
  }

  void sum(DType dtype, std::span<std::byte> elements) override {
    meet(std::ssize(elements));
    const DType real = real_dtype(dtype);
    MPI_Allreduce(MPI_IN_PLACE, elements.data(), count_of(elements.size() / size_of(real)),
                  real == f32   ? MPI_FLOAT
                  : real == f64 ? MPI_DOUBLE
                                : MPI_INT64_T,
                  MPI_SUM, MPI_COMM_WORLD);
  }

  void give_up() override { call_roll({.gives_up = 1}); }

 private:
  bool owns_mpi_;
};

Ranks Ranks::of_mpi() {
  static std::weak_ptr<Transport> shared;
  require(!says(MPI_Finalized), "Ranks::of_mpi: MPI has ended, and cannot start again; keep the first Ranks");
  Ranks ranks;
  ranks.transport_ = shared.lock();
  if (!ranks.transport_ && (says(MPI_Initialized) || was_launched())) {
    shared = ranks.transport_ = std::make_shared<Mpi>();
  }
  return ranks;
}

}  // namespace weft::nn
