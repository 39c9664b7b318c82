#pragma once

// Code on single numbers, which is what tiny tensors become. It computes each expression once, and folds what is known.

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "weft/backends/loops/scalar_ops.h"

namespace weft::detail::scalars {

/// The position of the statement that gives a number.
using Number = int32_t;
inline constexpr Number no_number = -1;

struct Statement {
  // clang-format off
  enum class Kind : uint8_t {
    literal, load, compute,
    variable,  ///< It holds what was last assigned to it.
    assign,    ///< To the variable that is its `array`.
    store,
    guard,     ///< The run is void unless its operand is finite.
    point,     ///< Makes a row of an array the one that its float64 operand says. `place` is the row's length.
    begin_loop, exit_unless, end_loop, begin_if, begin_else, end_if,
  };
  // clang-format on

  Kind kind;
  DType dtype = f64;
  ScalarOp op = ScalarOp::cast;
  std::array<Number, 3> operands{no_number, no_number, no_number};
  int32_t array = -1;
  int64_t place = 0;  ///< In the array. Of a literal, its bits.

  bool operator==(const Statement&) const = default;

  std::span<const Number> used() const { return {operands.begin(), std::ranges::find(operands, no_number)}; }
  bool is_control() const { return kind >= Kind::point; }
};

/// Memory that code loads and stores: an argument of its kernel, or one row of one.
struct Memory {
  int32_t argument;  ///< A slot, until the code is finished. Then an input or an output, or -1 if it is not used.
  DType dtype;
  bool is_output = false, is_row = false;
  int64_t member_stride = 0;

  bool operator==(const Memory&) const = default;
};

class Code {
 public:
  /// How `compute` takes a product with a known zero, which would be NaN for a factor that is not finite.
  enum class Zeros : uint8_t {
    guarded,  ///< It is zero, and the other factor gets a guard.
    strong,   ///< It is zero whatever the factor, as the derivative by what something does not depend on is.
  };
  Zeros zeros = Zeros::guarded;

  const Statement& operator[](Number number) const { return statements_[number]; }
  int32_t size() const { return static_cast<int32_t>(statements_.size()); }
  bool is_literal(Number number) const { return statements_[number].kind == Statement::Kind::literal; }

  Number literal(DType dtype, int64_t bits) {
    return shared({.kind = Statement::Kind::literal, .dtype = dtype, .place = bits});
  }
  /// Of float32 or float64.
  Number real(DType dtype, double x);
  Number load(int32_t array, DType dtype, int64_t place) {
    return shared({.kind = Statement::Kind::load, .dtype = dtype, .array = array, .place = place});
  }
  Number compute(ScalarOp op, DType dtype, Number a, Number b = no_number, Number c = no_number);
  /// Combines them in pairs, so that few wait for each other and a sum keeps its digits.
  Number combine(ScalarOp op, std::vector<Number> terms);
  void guard(Number number);
  /// Adds a statement as it is.
  Number add(const Statement& statement);
  void assign(Number variable, Number value) {
    add({.kind = Statement::Kind::assign, .operands = {value, no_number, no_number}, .array = variable});
  }
  void store(int32_t array, int64_t place, Number value) {
    add({Statement::Kind::store, (*this)[value].dtype, {}, {value, no_number, no_number}, array, place});
  }
  void control(Statement::Kind kind, Number operand = no_number) {
    add({.kind = kind, .operands = {operand, no_number, no_number}});
  }

  /// Forgets the statements from `size` on. No loop or branch that is older may have ended since.
  void rewind(int32_t size);

  /// The statements that its stores and guards need, and no guard that another implies.
  std::vector<Statement> finished() const;

 private:
  struct Hash {
    size_t operator()(const Statement& statement) const;
  };

  Number shared(const Statement& statement);
  Number folded(ScalarOp op, DType dtype, const std::array<Number, 3>& operands);
  /// A cheaper equal, or `no_number`.
  Number simplified(ScalarOp op, DType dtype, Number a, Number b, Number c);
  Number simplified_product(DType dtype, Number a, Number b);
  Number simplified_sum(ScalarOp op, DType dtype, Number a, Number b);
  bool is(Number number, double value) const;
  /// What it is the negative of, or `no_number`.
  Number negated(Number number) const;

  std::vector<Statement> statements_;
  std::unordered_map<Statement, Number, Hash> known_;
  std::vector<int32_t> scope_of_;  // By statement: where its loop or branch begins, or -1.
  std::vector<int32_t> open_scopes_;
  bool has_lost_signs_ = false;  // Of zeros, by folding.
};

}  // namespace weft::detail::scalars
