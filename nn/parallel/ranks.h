#pragma once

#include <memory>

#include "weft/nn/module.h"

namespace weft {
namespace detail {
class Transport;
}

namespace nn {

/// The processes that train together, as one of them sees them. Copies are the same group.
class Ranks {
 public:
  /// This process alone.
  Ranks() = default;
  /// The processes that `mpirun` started; without it, this one alone. A program that calls this links weft::mpi.
  /// It starts MPI unless the program has, and then the last copy ends MPI.
  static Ranks of_mpi();

  /// This process's number, from 0.
  int rank() const;
  int size() const;
  /// Whether this is the one to print and to save.
  bool is_first() const { return rank() == 0; }

  /// Gives the parameters the values that they have on the first rank. All ranks must call it.
  void broadcast(const Parameters& parameters) const;
  void broadcast(const NamedParameters& state) const;

 private:
  friend class DataParallel;

  std::shared_ptr<detail::Transport> transport_;
};

}  // namespace nn
}  // namespace weft
