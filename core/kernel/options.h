#pragma once

namespace weft {

/// The optimisations of a plan. Switching one off changes results by rounding at most.
struct Optimizations {
  bool simplify = true;          ///< Merge equal nodes, and replace nodes with cheaper equals.
  bool fold_constants = true;    ///< Compute what depends only on constants once, when the plan is made.
  bool fuse = true;              ///< Run several ops as one kernel.
  bool elide_views = true;       ///< Let reshapes, slices and transposes share their input's memory.
  bool in_place = true;          ///< Write results over inputs that are no longer needed.
  bool tile = true;              ///< Take a batch through many ops a few rows at a time, each thread its own rows.
  bool regroup_products = true;  ///< Run matrix products that are added up as one, and pack shared operands once.
  bool winograd = true;          ///< Convolve by 3 x 3 with fewer products.
  bool machine_code = true;      ///< Compile loops for this CPU, where they would otherwise be interpreted.
  bool scalars = true;           ///< Compile ops on tiny tensors, and loops around them, into one function.

  /// All off: each node runs its own kernel.
  static Optimizations none() { return {false, false, false, false, false, false, false, false, false, false}; }
};

}  // namespace weft
