#pragma once

#include "weft/ops/builtin.h"

namespace weft::detail {

/// The quotient of integers, rounded down.
Value floor_divide(const Operand& x, const Operand& y);

/// The bits that both integers have.
Value bitwise_and(const Operand& x, const Operand& y);

/// The `axis` attribute of arithmetic.
struct Aligned {
  int64_t axis = -1;

  void fields(Fields& f) { f("axis", axis); }

  /// The axis of a result of this rank at which an operand starts.
  int64_t first_axis(int64_t operand_rank, int64_t rank) const {
    return axis == -1 || operand_rank == rank ? rank - operand_rank : axis;
  }
  /// The operand's shape, with ones added or dropped so that it ends at the result's last axis.
  Shape aligned(const TensorType& operand, int64_t rank) const;
  Value aligned(const Value& operand, int64_t rank) const;
  /// The type of the result.
  TensorType broadcast(const TensorType& x, const TensorType& y) const;
  Values batch(const Batch& b) const;
};

/// Whether x is the result of `multiply`, with the last axes aligned.
bool is_product(const Value& x);

}  // namespace weft::detail
