#pragma once

// The scalar ops that are a few machine operations. All others are calls.

#include <map>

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
  int32_t bits(int64_t pattern, DType real);
  /// Fills a value's lanes from so many bytes into the constants.
  virtual int32_t load_constant(int32_t offset, DType real) = 0;
  int32_t constant_bytes() const { return static_cast<int32_t>(constants_.size() * sizeof(int64_t)); }

  std::vector<int64_t> constants_;

 private:
  std::map<std::pair<int64_t, DType>, int32_t> known_constants_;
};

}  // namespace weft::detail::machine
