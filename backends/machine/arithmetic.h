#pragma once

// The scalar ops that are a few machine operations. All others are calls.

#include "weft/backends/loops/scalar_ops.h"
#include "weft/backends/machine/routine.h"

namespace weft::detail::machine {

/// Whether the op is one of those, from the dtype of its last operand to its result's, among `real` numbers and bools.
bool is_arithmetic(ScalarOp op, DType operand, DType result, DType real);

/// Writes them into a routine.
class Arithmetic {
 public:
  virtual ~Arithmetic() = default;

 protected:
  int32_t computed(ScalarOp op, DType real, bool of_bools, const std::array<int32_t, 3>& v);
  /// The same, for the ops that accumulate.
  int32_t combined(ScalarOp op, DType real, int32_t a, int32_t b);
  int32_t number(double x, DType real);

  int32_t apply(Opcode code, DType real, int32_t a, int32_t b = Operation::absent, int32_t c = Operation::absent) {
    return append({code, real, 0, Operation::absent, {a, b, c}});
  }
  /// Returns its result, which is a new value.
  virtual int32_t append(const Operation& operation) = 0;
  /// A value with these bits in each lane.
  virtual int32_t bits(int64_t pattern, DType real) = 0;
};

}  // namespace weft::detail::machine
