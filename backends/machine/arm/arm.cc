// Encodes routines for NEON, by the procedure call standard of AArch64.

#include <algorithm>
#include <bit>
#include <deque>

#include <aarch64/macro-assembler-aarch64.h>

#include "weft/backends/machine/registers.h"
#include "weft/backends/machine/target.h"

namespace weft::detail::machine {
namespace {

namespace a64 = vixl::aarch64;
// VIXL's named registers are globals, which are not made yet when a global of the user's runs a Program.
using a64::MemOperand, a64::Register, a64::VRegister, a64::XRegister;

class NeonEncoder : a64::MacroAssembler {
 public:
  NeonEncoder(const Routine& routine, const Target& target)
      : routine_(routine), spare_(target.registers), homes_(routine.cursors.size()) {}

  std::vector<uint8_t> run() {
    enter();
    for (const Operation& operation : routine_.operations) {
      lane_bytes_ = operation.dtype == f64 ? 8 : 4;
      if (operation.is_boundary()) {
        control(operation);
      } else if (operation.code == Opcode::point) {
        point(operation);
      } else if (operation.code <= Opcode::store_flags) {
        transfer(operation);
      } else {
        compute(operation);
      }
    }
    PopCalleeSavedRegisters();
    Ret(XRegister(30));
    FinalizeCode();
    const auto* first = GetBuffer()->GetStartAddress<const uint8_t*>();
    return {first, first + GetSizeOfCodeGenerated()};
  }

 private:
  void enter() {
    PushCalleeSavedRegisters();
    Mov(cursors_, XRegister(0));
    Mov(frame_, XRegister(3));
    // A call keeps the first eight of these. The assembler uses x16 and x17, and x18 is the platform's.
    constexpr std::array<unsigned, 17> free{21, 22, 23, 24, 25, 26, 27, 28, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const std::vector<int32_t> order = cursors_by_use(routine_);
    for (size_t k = 0; k < std::min(order.size(), routine_.calls() ? 8 : free.size()); ++k)
      Ldr(homes_[order[k]] = XRegister(free[k]), row_of(order[k]));
    if (routine_.lanes > 1) Sub(columns_, columns_, routine_.lanes - 1);
  }

  MemOperand field_of(size_t cursor, size_t offset) const {
    return MemOperand(cursors_, static_cast<int64_t>(cursor * sizeof(Cursor) + offset));
  }
  MemOperand row_of(size_t cursor) const { return field_of(cursor, offsetof(Cursor, row)); }
  MemOperand step_of(size_t cursor) const { return field_of(cursor, offsetof(Cursor, step)); }

  /// A register that holds where the cursor points.
  Register row(int32_t cursor) {
    if (cursor == Address::frame) return frame_;
    if (homes_[cursor].IsValid()) return homes_[cursor];
    Ldr(scratch_, row_of(cursor));
    return scratch_;
  }
  void set_row(int32_t cursor, const Register& from) {
    homes_[cursor].IsValid() ? Mov(homes_[cursor], from) : Str(from, row_of(cursor));
  }

  MemOperand place(const Address& address, int32_t further = 0) {
    const Register base = row(address.cursor);
    if (address.column_bytes == 0) return MemOperand(base, address.offset + further);
    Add(scratch_, base, a64::Operand(column_, a64::LSL, std::countr_zero(static_cast<uint32_t>(address.column_bytes))));
    return MemOperand(scratch_, address.offset + further);
  }

  void point(const Operation& operation) {
    Fcvtzs(scratch_, a64::DRegister(operation.operands[0]));
    Mov(other_scratch_, operation.address.offset);
    Mul(scratch_, scratch_, other_scratch_);
    Ldr(other_scratch_, step_of(operation.address.cursor));
    Add(scratch_, scratch_, other_scratch_);
    set_row(operation.address.cursor, scratch_);
  }

  void move_cursors(Motion motion) {
    for (int32_t k = 0; k < std::ssize(homes_); ++k) {
      if (routine_.cursors[k] != motion) continue;
      Ldr(other_scratch_, step_of(k));
      if (motion == Motion::strided) {
        Add(scratch_, row(k), other_scratch_);
      } else {
        Ldr(scratch_, MemOperand(other_scratch_, sizeof(void*), a64::PostIndex));
        Str(other_scratch_, step_of(k));
      }
      set_row(k, scratch_);
    }
  }

  void control(const Operation& operation) {
    const Opcode code = operation.code;
    if (code == Opcode::call) {
      ComputeAddress(XRegister(0), place(operation.address));
      Mov(XRegister(1), frame_);
      Ldr(scratch_, MemOperand(XRegister(0)));
      return Blr(scratch_);
    }
    if (operation.opens()) labels_.emplace_back();
    auto& [start, end] = labels_.back();
    switch (code) {
      case Opcode::begin_loop:
        return Bind(&start);
      case Opcode::exit_unless:
      case Opcode::begin_if:
        Fmov(scratch_.W(), a64::SRegister(operation.operands[0]));
        return Cbz(scratch_.W(), code == Opcode::begin_if ? &start : &end);
      case Opcode::begin_else:
        B(&end);
        return Bind(&start);
      case Opcode::end_loop:
        B(&start);
        break;
      case Opcode::begin_rows:
        Bind(&start);
        return move_cursors(Motion::listed);
      case Opcode::begin_columns:
        Mov(column_, 0);
        Cmp(columns_, 0);
        B(a64::le, &end);
        return Bind(&start);
      case Opcode::begin_tail:
        Add(scratch_, columns_, routine_.lanes - 1);
        Cmp(column_, scratch_);
        return B(a64::ge, &end);
      case Opcode::end_rows:
        move_cursors(Motion::strided);
        Sub(rows_, rows_, 1);
        Cbnz(rows_, &start);
        break;
      case Opcode::end_columns:
        Add(column_, column_, routine_.lanes);
        Cmp(column_, columns_);
        B(a64::lt, &start);
        break;
      default:
        break;
    }
    Bind(&end);
    labels_.pop_back();
  }

  /// A register as lanes of so many bytes, which fill `bytes` of it.
  static VRegister lanes(int32_t index, int lane_bytes, int bytes = 16) {
    return VRegister(index, 8 * bytes, bytes / lane_bytes);
  }

  /// What is no power of two is three pieces of one: the first two move together, and then the third.
  void load(int32_t v, const Address& address, int bytes) {
    const int first = static_cast<int>(std::bit_floor(static_cast<unsigned>(bytes))), rest = bytes - first;
    Ldr(lanes(v, first, first), place(address));
    if (rest == 0) return;
    Ldr(lanes(spare_ + 1, rest, rest), place(address, first));
    Ins(lanes(v, rest), 2, lanes(spare_ + 1, rest), 0);
  }
  void store(int32_t v, const Address& address, int bytes) {
    const int first = static_cast<int>(std::bit_floor(static_cast<unsigned>(bytes))), rest = bytes - first;
    Str(lanes(v, first, first), place(address));
    if (rest == 0) return;
    Dup(lanes(spare_ + 1, rest), lanes(v, rest), 2);
    Str(lanes(spare_ + 1, rest, rest), place(address, first));
  }

  void transfer(const Operation& operation) {
    const int32_t v = operation.result != Operation::absent ? operation.result : operation.operands[0];
    switch (operation.code) {
      case Opcode::load:
        return load(v, operation.address, operation.lanes * lane_bytes_);
      case Opcode::store:
        return store(v, operation.address, operation.lanes * lane_bytes_);
      case Opcode::broadcast:
        load(v, operation.address, lane_bytes_);
        return Dup(lanes(v, lane_bytes_), lanes(v, lane_bytes_), 0);
      case Opcode::broadcast_flag:
        load(v, operation.address, 1);
        Dup(lanes(v, 1), lanes(v, 1), 0);
        return Neg(lanes(v, 1), lanes(v, 1));
      case Opcode::load_flags:
        load(v, operation.address, operation.lanes);
        for (int bytes = 1; bytes < lane_bytes_; bytes *= 2) Uxtl(lanes(v, 2 * bytes), lanes(v, bytes, 8));
        return Neg(lanes(v, lane_bytes_), lanes(v, lane_bytes_));
      default:
        Ushr(lanes(spare_, lane_bytes_), lanes(v, lane_bytes_), 8 * lane_bytes_ - 1);
        for (int bytes = lane_bytes_; bytes > 1; bytes /= 2) Xtn(lanes(spare_, bytes / 2, 8), lanes(spare_, bytes));
        return store(spare_, operation.address, operation.lanes);
    }
  }

  void compute(const Operation& operation) {
    std::array<int32_t, 3> v = operation.operands;
    if (operation.is_arithmetic() && v[1] == Operation::absent) load(v[1] = spare_, operation.address, lane_bytes_);
    const bool is_single = routine_.lanes == 1 && operation.code >= Opcode::add && operation.code <= Opcode::round;
    const auto numbers = [&](int32_t index) {
      return lanes(std::max(index, 0), lane_bytes_, is_single ? lane_bytes_ : 16);
    };
    const VRegister y = numbers(operation.result), a = numbers(v[0]), b = numbers(v[1]), spare = numbers(spare_);
    // clang-format off
    switch (operation.code) {
      case Opcode::move: return Mov(y.V16B(), a.V16B());
      case Opcode::add: return Fadd(y, a, b);
      case Opcode::subtract: return Fsub(y, a, b);
      case Opcode::multiply: return Fmul(y, a, b);
      case Opcode::divide: return Fdiv(y, a, b);
      case Opcode::sqrt: return Fsqrt(y, a);
      case Opcode::floor: return Frintm(y, a);
      case Opcode::ceil: return Frintp(y, a);
      case Opcode::round: return Frinti(y, a);
      // Arm's own maximum and minimum treat NaN and the signs of zero otherwise.
      case Opcode::greater_of: Fcmgt(spare, a, b); return select(y, spare, a, b);
      case Opcode::less_of: Fcmgt(spare, b, a); return select(y, spare, a, b);
      case Opcode::bit_and: return And(y.V16B(), a.V16B(), b.V16B());
      case Opcode::bit_or: return Orr(y.V16B(), a.V16B(), b.V16B());
      case Opcode::bit_xor: return Eor(y.V16B(), a.V16B(), b.V16B());
      case Opcode::equal: return Fcmeq(y, a, b);
      case Opcode::not_equal: Fcmeq(y, a, b); return Mvn(y.V16B(), y.V16B());
      case Opcode::less: return Fcmgt(y, b, a);
      case Opcode::less_equal: return Fcmge(y, b, a);
      case Opcode::select: return select(y, a, b, numbers(v[2]));
      case Opcode::widen_lower: return Fcvtl(y.V2D(), a.V2S());
      case Opcode::widen_upper: return Fcvtl2(y.V2D(), a.V4S());
      case Opcode::narrow: return Fcvtn(y.V2S(), a.V2D());
      case Opcode::spread: return Dup(y.V4S(), a.V4S(), 0);
      default: return operation.lanes * lane_bytes_ == 8 ? Ext(y.V16B(), a.V16B(), a.V16B(), 8) : Rev64(y.V4S(), a.V4S());
    }
    // clang-format on
  }

  void select(const VRegister& y, const VRegister& truth, const VRegister& a, const VRegister& b) {
    if (y.Aliases(a)) return Bif(y.V16B(), b.V16B(), truth.V16B());
    if (y.Aliases(b)) return Bit(y.V16B(), a.V16B(), truth.V16B());
    if (!y.Aliases(truth)) Mov(y.V16B(), truth.V16B());
    Bsl(y.V16B(), a.V16B(), b.V16B());
  }

  const Routine& routine_;
  int32_t spare_, lane_bytes_ = 4;
  // `columns_` ends up as the first column at which no whole vector starts.
  Register cursors_ = XRegister(19), rows_ = XRegister(1), columns_ = XRegister(2), frame_ = XRegister(20),
           column_ = XRegister(4), scratch_ = XRegister(5), other_scratch_ = XRegister(6);
  std::vector<Register> homes_;  // By cursor. Not valid if it stays in memory.
  std::deque<std::array<a64::Label, 2>> labels_;
};

std::vector<uint8_t> encode(const Routine& routine, const Target& target) { return NeonEncoder(routine, target).run(); }

}  // namespace

std::span<const Target> targets() {
  static constexpr std::array all{Target{16, 30, encode}};
  return all;
}

const Target* host_target() { return targets().data(); }

}  // namespace weft::detail::machine
