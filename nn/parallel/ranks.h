#pragma once

#include <memory>

#include "weft/nn/module.h"

namespace weft::nn {

/// The processes that train together, as one of them sees them. Copies are the same group.
class Ranks {
 public:
  /// This process alone.
  Ranks() = default;
  /// Moving copies it too, so that no rank is ever left alone without a word.
  Ranks(const Ranks&) = default;
  Ranks& operator=(const Ranks&) = default;
  /// The processes that `mpirun` started; without it, this one alone. A program that calls this links weft::mpi.
  /// It starts MPI unless the program has, and then the last copy ends MPI. Once MPI ends on one rank, the others
  /// get an Error wherever they would wait for it.
  static Ranks of_mpi();

  /// This process's number, from 0.
  int rank() const;
  /// The number of processes.
  int size() const;
  /// Whether this is the one to print and to save.
  bool is_first() const { return rank() == 0; }

  /// Gives the parameters the values that they have on the first rank. All ranks must call it, with parameters
  /// of the same types.
  void broadcast(const Parameters& parameters) const;
  void broadcast(const NamedParameters& state) const;

 private:
  friend class DataParallel;

  class Transport;
  class Mpi;

  std::shared_ptr<Transport> transport_;
};

}  // namespace weft::nn
