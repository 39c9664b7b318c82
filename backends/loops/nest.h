#pragma once

// The loop IR. A nest is a box of loops around straight-line code, which reads and writes arrays by strides. It says
// what to compute, and each target chooses the order.

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "weft/backends/loops/scalar_ops.h"
#include "weft/core/kernel/kernel.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail {

/// One statement of a nest's body. Its position is the name of its value.
struct Term {
  enum class Kind : uint8_t {
    literal,
    load,
    compute,  ///< Only `cast`, which also copies, and `where` meet 16-bit floats.
    store,
    /// Combines its operand, by `op`, into an element that many iterations may share. The element starts as that of
    /// `initial`, or else as the op's identity. A sum keeps its digits however long it is.
    accumulate,
  };
  static constexpr int32_t absent = -1;

  Kind kind;
  DType dtype;  ///< Of its value, or of the value that it writes.
  ScalarOp op = ScalarOp::cast;
  std::array<int32_t, 3> operands{absent, absent, absent};
  int32_t access = absent;   ///< Among the nest's reads for a load, and otherwise among its writes.
  int64_t number = 0;        ///< A literal's bits, or the place in the access's row.
  int32_t index = absent;    ///< A read that holds the place in the row instead. It is checked.
  bool wraps = false;        ///< Whether a negative index counts from the row's end.
  int32_t initial = absent;  ///< A read.
  int32_t site = absent;     ///< Whom to blame if it fails, if not the whole kernel.

  auto operator<=>(const Term&) const = default;

  std::span<const int32_t> used() const { return {operands.begin(), std::ranges::find(operands, absent)}; }
  bool writes() const { return kind == Kind::store || kind == Kind::accumulate; }
  bool can_fail() const { return index != absent || (kind == Kind::compute && divides_integers(op, dtype)); }
};

/// How a nest's loops step through an array. Each iteration reaches a row of it, which is mostly one element.
struct ArrayAccess {
  int32_t source;  ///< The kernel's input or output. While steps are being fused, the plan's buffer.
  DType dtype;
  Strides strides;  ///< For each loop, in elements. They are 0 for a loop of one iteration.
  int64_t offset = 0;
  int64_t length = 1, step = 0;  ///< Of the row.

  bool operator==(const ArrayAccess&) const = default;
};

/// Each loop of a new nest, as steps along a loop of an old one.
struct LoopMap {
  struct Loop {
    int64_t old;  ///< -1 for a loop that repeats what the old nest does.
    int64_t factor = 1;
  };
  Sizes sizes;
  std::vector<Loop> loops;
  Sizes origin{};  ///< Where in the old nest the new one starts, if not at its start.
};

struct Nest {
  Sizes sizes;
  std::vector<ArrayAccess> reads{}, writes{};
  std::vector<Term> terms{};

  // These return a position. What the nest has already is not added again.
  int32_t add(const Term& term);
  int32_t read(const ArrayAccess& access);
  int32_t write(const ArrayAccess& access);
  int32_t load(const ArrayAccess& access) {
    return add({Term::Kind::load, access.dtype, {}, no_operands, read(access)});
  }
  int32_t compute(ScalarOp op, DType dtype, const std::vector<int32_t>& operands);
  /// The value in that dtype.
  int32_t converted(int32_t value, DType dtype);
  Term& store(const ArrayAccess& access, int32_t value);
  Term& accumulate(const ArrayAccess& access, int32_t value, ScalarOp op);

  /// The access to an array whose axes lie along the loops with these strides.
  ArrayAccess access(size_t source, DType dtype, Strides strides) const;
  const ArrayAccess& access_of(const Term& term) const { return (term.writes() ? writes : reads)[term.access]; }
  /// Its reads, and then its writes.
  std::vector<const ArrayAccess*> accesses() const;

  int64_t count() const;
  /// How many elements the access can reach.
  int64_t footprint(const ArrayAccess& access) const;
  /// Whether several iterations of the loop meet in the same element or row.
  bool reduces(const ArrayAccess& access, size_t loop) const { return access.strides[loop] == 0 && sizes[loop] != 1; }
  /// Of its arithmetic, for one iteration, in additions.
  int cost() const;

  /// Leaves a write for `prune` to take out.
  void drop(size_t write) { terms[write] = {Term::Kind::literal, boolean}; }
  /// Drops the terms that no write needs, and the accesses that no term does.
  void prune();

  static constexpr std::array<int32_t, 3> no_operands{Term::absent, Term::absent, Term::absent};
};

/// The same body in other loops.
Nest remapped(const Nest& nest, const LoopMap& map);

/// The same nest in the fewest loops that keep their order.
Nest with_fewest_loops(const Nest& nest);

/// A line for the loops, and one for each term.
std::string to_string(const Nest& nest);

/// The term for the number that an accumulation starts from.
Term identity_of(ScalarOp op, DType dtype);

}  // namespace weft::detail
