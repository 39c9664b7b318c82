#pragma once

// Code for any CPU with vectors, in as many registers as it likes. It is the last form of a loop before machine code.

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "weft/core/tensor/dtype.h"

namespace weft::detail::machine {

/// A truth is a lane whose bits are all set or all clear. In memory it is a flag: a byte of 1 or 0.
// clang-format off
enum class Opcode : uint8_t {
  load, broadcast, store, load_flags, broadcast_flag, store_flags,
  move, add, subtract, multiply, divide, sqrt, floor, ceil, round,
  greater_of, less_of,  ///< The first operand if it is greater, or less, and otherwise the second.
  bit_and, bit_or, bit_xor, equal, not_equal, less, less_equal, select,
  widen_lower, widen_upper,  ///< Half of the float32 lanes, as float64.
  narrow,                    ///< The reverse of `widen_lower`.
  swap,                      ///< Exchanges neighbouring runs of `lanes` lanes.
  spread,                    ///< The first float32 lane, in all.
  point,                     ///< Moves a cursor on from its `step` by so many times the address's offset.
  // These come last, and bound the stretches of straight code.
  begin_rows, end_rows,
  begin_columns, end_columns,  ///< Around the loop over a row's whole vectors.
  begin_tail, end_tail,        ///< Around what runs next if some columns are left.
  begin_loop, exit_unless, end_loop,
  begin_if, begin_else, end_if,
  call,  ///< Of the function whose pointer lies at the address. It is given that address and the frame.
};
// clang-format on

/// `offset + column * column_bytes` from where a cursor points.
struct Address {
  static constexpr int32_t frame = -1;  ///< In place of a cursor: the routine's own memory.
  int32_t cursor = frame, offset = 0, column_bytes = 0;
};

struct Operation {
  static constexpr int32_t absent = -1;

  Opcode code;
  DType dtype = f32;  ///< float32 or float64.
  int16_t lanes = 0;  ///< How many it loads or stores. The others load as 0.
  /// Values, until they get registers. A value may be written more than once.
  int32_t result = absent;
  std::array<int32_t, 3> operands{absent, absent, absent};
  /// Once it has registers, arithmetic on one lane may find its second operand here.
  Address address{};

  bool is_arithmetic() const { return code >= Opcode::add && code <= Opcode::divide; }
  bool is_boundary() const { return code >= Opcode::begin_rows; }
  bool opens() const {
    using enum Opcode;
    return code == begin_rows || code == begin_columns || code == begin_tail || code == begin_loop || code == begin_if;
  }
};

/// How a cursor moves from row to row.
enum class Motion : uint8_t { fixed, strided, listed };

struct Routine {
  int32_t vector_bytes;
  int32_t lanes;  ///< The columns that one turn of their loop takes. With 1, it reads no memory that it will write.
  std::vector<Motion> cursors{};
  std::vector<Operation> operations{};
  int32_t values = 0;
  int32_t frame_bytes = 0;

  bool calls() const { return std::ranges::count(operations, Opcode::call, &Operation::code) > 0; }
};

/// An argument of a routine, which may change it.
struct Cursor {
  std::byte* row;
  /// The bytes from one row to the next. For a listed cursor, the address of the list of its rows.
  intptr_t step;
};

/// There is at least one row.
using Entry = void (*)(Cursor* cursors, int64_t rows, int64_t columns, std::byte* frame);

}  // namespace weft::detail::machine
