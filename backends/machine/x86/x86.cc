// Encodes routines for AVX2 and AVX-512, by the System V calling convention.

#define XBYAK_NO_OP_NAMES
#include <algorithm>
#include <deque>

#include <hwy/targets.h>
#include <xbyak/xbyak.h>

#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/machine/registers.h"
#include "weft/backends/machine/target.h"

namespace weft::detail::machine {
namespace {

using Xbyak::Reg64, Xbyak::RegExp, Xbyak::Xmm, Xbyak::Ymm, Xbyak::Zmm;

constexpr size_t max_bytes_per_operation = 160, max_bytes_per_cursor = 96;

/// From `8 - n` on, these mark the first n words of a vector.
constexpr std::array<int32_t, 16> leading_words{-1, -1, -1, -1, -1, -1, -1, -1};

class Encoder : Xbyak::CodeGenerator {
 public:
  Encoder(const Routine& routine, const Target& target, uint8_t* buffer, size_t size)
      : CodeGenerator(size, buffer),
        routine_(routine),
        has_masks_(target.vector_bytes == 64),
        spare_(target.registers),
        calls_(routine.calls()),
        homes_(routine.cursors.size(), nullptr) {}

  size_t run() {
    enter();
    for (const Operation& operation : routine_.operations) {
      is_wide_ = operation.dtype == f64;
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
    for (; !saved_.empty(); saved_.pop_back()) pop(*saved_.back());
    if (routine_.lanes > 1) vzeroupper();
    ret();
    return getSize();
  }

 private:
  void enter() {
    const std::vector<int32_t> order = cursors_by_use(routine_);
    // A function must restore the last six, and may change the others.
    const std::array<const Reg64*, 9> free{&r9, &r10, &r11, &rbx, &rbp, &r12, &r13, &r14, &r15};
    const size_t first = calls_ ? 5 : 0;
    for (size_t k = 3; k < (calls_ ? free.size() : std::min(order.size(), free.size())); ++k) saved_.push_back(free[k]);
    if (calls_) saved_.push_back(&rax);  // It aligns the stack.
    for (const Reg64* saved : saved_) push(*saved);
    if (calls_) {
      mov(cursors_, rdi);
      mov(frame_, rcx);
    }
    for (size_t k = 0; k < order.size() && first + k < free.size(); ++k)
      mov(*(homes_[order[k]] = free[first + k]), row_of(order[k]));
    if (routine_.lanes > 1) sub(columns_, routine_.lanes - 1);
  }

  Xbyak::Address row_of(size_t cursor) const {
    return qword[cursors_ + cursor * sizeof(Cursor) + offsetof(Cursor, row)];
  }
  Xbyak::Address step_of(size_t cursor) const {
    return qword[cursors_ + cursor * sizeof(Cursor) + offsetof(Cursor, step)];
  }

  void point(const Operation& operation) {
    const int32_t cursor = operation.address.cursor;
    vcvttsd2si(rax, Xmm(operation.operands[0]));
    imul(rax, rax, operation.address.offset);
    add(rax, step_of(cursor));
    homes_[cursor] != nullptr ? mov(*homes_[cursor], rax) : mov(row_of(cursor), rax);
  }

  void control(const Operation& operation) {
    const Opcode code = operation.code;
    if (code == Opcode::call) {
      lea(rdi, ptr[place(operation.address)]);
      mov(rsi, frame_);
      return call(qword[rdi]);
    }
    if (operation.opens()) labels_.emplace_back();
    auto& [start, end] = labels_.back();
    switch (code) {
      case Opcode::begin_loop:
        return L(start);
      case Opcode::exit_unless:
      case Opcode::begin_if:
        vmovd(eax, Xmm(operation.operands[0]));
        test(eax, eax);
        return jz(code == Opcode::begin_if ? start : end, T_NEAR);
      case Opcode::begin_else:
        jmp(end, T_NEAR);
        return L(start);
      case Opcode::end_loop:
        jmp(start, T_NEAR);
        break;
      case Opcode::begin_rows:
        L(start);
        return move_cursors(Motion::listed);
      case Opcode::begin_columns:
        xor_(column_.cvt32(), column_.cvt32());
        test(columns_, columns_);
        jle(end, T_NEAR);
        return L(start);
      case Opcode::begin_tail:
        lea(rax, ptr[columns_ + (routine_.lanes - 1)]);
        cmp(column_, rax);
        return jge(end, T_NEAR);
      case Opcode::end_rows:
        move_cursors(Motion::strided);
        dec(rows_);
        jnz(start, T_NEAR);
        break;
      case Opcode::end_columns:
        add(column_, routine_.lanes);
        cmp(column_, columns_);
        jl(start, T_NEAR);
        break;
      default:
        break;
    }
    L(end);
    labels_.pop_back();
  }

  void move_cursors(Motion motion) {
    for (size_t k = 0; k < homes_.size(); ++k) {
      if (routine_.cursors[k] != motion) continue;
      mov(rax, step_of(k));
      if (motion == Motion::strided) {
        homes_[k] != nullptr ? add(*homes_[k], rax) : add(row_of(k), rax);
        continue;
      }
      mov(homes_[k] != nullptr ? *homes_[k] : rax, qword[rax]);
      if (homes_[k] == nullptr) mov(row_of(k), rax);
      add(step_of(k), sizeof(void*));
    }
  }

  /// It may use rax.
  RegExp place(const Address& address) {
    const Reg64* base = address.cursor == Address::frame ? &frame_ : homes_[address.cursor];
    if (base == nullptr) mov(*(base = &rax), row_of(address.cursor));
    const RegExp start = *base + address.offset;
    return address.column_bytes != 0 ? start + column_ * address.column_bytes : start;
  }

  Xmm vector(int32_t index) const { return sized(index, routine_.vector_bytes); }
  Xmm half(int32_t index) const { return sized(index, routine_.vector_bytes / 2); }
  static Xmm sized(int32_t index, int32_t bytes) {
    if (bytes == 64) return Zmm(index);
    if (bytes == 32) return Ymm(index);
    return Xmm(index);
  }

  void transfer(const Operation& operation) {
    const Xmm v = vector(operation.result != Operation::absent ? operation.result : operation.operands[0]);
    const int bytes = operation.lanes * (is_wide_ ? 8 : 4);
    switch (operation.code) {
      case Opcode::load:
        return load(v, operation.address, bytes);
      case Opcode::store:
        return store(v, operation.address, bytes);
      case Opcode::broadcast:
        return is_wide_ ? vpbroadcastq(v, ptr[place(operation.address)])
                        : vbroadcastss(v, ptr[place(operation.address)]);
      case Opcode::broadcast_flag:
        movzx(eax, byte[place(operation.address)]);
        neg(eax);
        vmovd(Xmm(v.getIdx()), eax);
        return vbroadcastss(v, Xmm(v.getIdx()));
      case Opcode::load_flags:
        return load_flags(v, operation);
      default:
        return store_flags(v, operation);
    }
  }

  const Xbyak::Opmask& first_lanes(int count) {
    mov(eax, (1U << count) - 1);
    kmovw(k2, eax);
    return k2;
  }

  void load(const Xmm& v, const Address& address, int bytes) {
    if (bytes == 4) return vmovss(Xmm(v.getIdx()), ptr[place(address)]);
    if (bytes == 8) return vmovsd(Xmm(v.getIdx()), ptr[place(address)]);
    if (bytes == 16 || bytes == 32 || bytes == 64) return vmovups(sized(v.getIdx(), bytes), ptr[place(address)]);
    if (has_masks_) {
      const Xmm masked = v | first_lanes(bytes / 4) | T_z;
      return vmovups(masked, ptr[place(address)]);
    }
    mov(rax, reinterpret_cast<uintptr_t>(&leading_words[8 - bytes / 4]));
    vmovups(v, ptr[rax]);
    vmaskmovps(v, v, ptr[place(address)]);
  }

  void store(const Xmm& v, const Address& address, int bytes) {
    if (bytes == 16 || bytes == 32 || bytes == 64) return vmovups(ptr[place(address)], sized(v.getIdx(), bytes));
    if (!has_masks_ || bytes <= 8) return store_in_pieces(v, place(address), bytes);
    const Xbyak::Opmask& mask = first_lanes(bytes / 4);
    vmovups(ptr[place(address)] | mask, v);
  }

  /// AVX2's masked store is very slow on AMD.
  void store_in_pieces(const Xmm& v, const RegExp& start, int bytes) {
    Xmm rest(v.getIdx());
    for (int piece = 16, done = 0; piece > 0; piece /= 2) {
      if ((bytes & piece) == 0) continue;
      const Xbyak::Address to = ptr[start + done];
      if (piece == 16) vmovups(to, rest);
      if (piece == 8) vmovsd(to, rest);
      if (piece == 4) vmovss(to, rest);
      if (piece == 2) vpextrw(to, rest, 0);
      if (piece == 1) vpextrb(to, rest, 0);
      done += piece;
      if (done == bytes) return;
      piece == 16 ? vextractf128(Xmm(spare_), Ymm(rest.getIdx()), 1) : vpsrldq(Xmm(spare_), rest, piece);
      rest = Xmm(spare_);
    }
  }

  void load_flags(const Xmm& v, const Operation& operation) {
    const auto extend = [&](const Xmm& to, const Xbyak::Operand& from) {
      is_wide_ ? vpmovzxbq(to, from) : vpmovzxbd(to, from);
    };
    const Xmm spare(spare_);
    if (operation.lanes * (is_wide_ ? 8 : 4) == routine_.vector_bytes) {
      extend(v, ptr[place(operation.address)]);
    } else if (has_masks_) {
      const Xmm masked = v | first_lanes(operation.lanes) | T_z;
      extend(masked, ptr[place(operation.address)]);
    } else {
      const RegExp start = place(operation.address);
      vxorps(spare, spare, spare);
      for (int lane = 0; lane < operation.lanes; ++lane) vpinsrb(spare, spare, ptr[start + lane], lane);
      extend(v, spare);
    }
    vxorps(spare, spare, spare);
    is_wide_ ? vpsubq(v, vector(spare_), v) : vpsubd(v, vector(spare_), v);
  }

  void store_flags(const Xmm& v, const Operation& operation) {
    const Xmm flags = vector(spare_), low(spare_);
    is_wide_ ? vpsrlq(flags, v, 63) : vpsrld(flags, v, 31);
    if (has_masks_) {
      const Xbyak::Opmask& mask = first_lanes(operation.lanes);
      const Xbyak::Address to = ptr[place(operation.address)] | mask;
      return is_wide_ ? vpmovqb(to, flags) : vpmovdb(to, flags);
    }
    const Xmm high(spare_ + 1);
    vextracti128(high, Ymm(spare_), 1);
    vpackssdw(low, low, high);
    if (is_wide_) vpackssdw(low, low, low);
    vpacksswb(low, low, low);
    store_in_pieces(low, place(operation.address), operation.lanes);
  }

  void compute_one_lane(const Operation& operation, const Xbyak::Operand& b) {
    const Xmm y(operation.result), a(operation.operands[0]);
    // clang-format off
    switch (operation.code) {
      case Opcode::add: return is_wide_ ? vaddsd(y, a, b) : vaddss(y, a, b);
      case Opcode::subtract: return is_wide_ ? vsubsd(y, a, b) : vsubss(y, a, b);
      case Opcode::multiply: return is_wide_ ? vmulsd(y, a, b) : vmulss(y, a, b);
      default: return is_wide_ ? vdivsd(y, a, b) : vdivss(y, a, b);
    }
    // clang-format on
  }

  void compute(const Operation& operation) {
    if (routine_.lanes == 1 && operation.is_arithmetic()) {
      const int32_t second = operation.operands[1];
      return second != Operation::absent ? compute_one_lane(operation, Xmm(second))
                                         : compute_one_lane(operation, ptr[place(operation.address)]);
    }
    const auto operand = [&](size_t k) { return vector(std::max(operation.operands[k], 0)); };
    const Xmm y = vector(operation.result), a = operand(0), b = operand(1);
    // The predicates of comparisons, and the modes of rounding.
    constexpr uint8_t equal = 0, not_equal = 4, less = 17, less_equal = 18, down = 9, up = 10, as_set = 12;
    // clang-format off
    switch (operation.code) {
      case Opcode::move: return vmovaps(y, a);
      case Opcode::add: return is_wide_ ? vaddpd(y, a, b) : vaddps(y, a, b);
      case Opcode::subtract: return is_wide_ ? vsubpd(y, a, b) : vsubps(y, a, b);
      case Opcode::multiply: return is_wide_ ? vmulpd(y, a, b) : vmulps(y, a, b);
      case Opcode::divide: return is_wide_ ? vdivpd(y, a, b) : vdivps(y, a, b);
      case Opcode::sqrt: return is_wide_ ? vsqrtpd(y, a) : vsqrtps(y, a);
      case Opcode::floor: return round(y, a, down);
      case Opcode::ceil: return round(y, a, up);
      case Opcode::round: return round(y, a, as_set);
      case Opcode::greater_of: return is_wide_ ? vmaxpd(y, a, b) : vmaxps(y, a, b);
      case Opcode::less_of: return is_wide_ ? vminpd(y, a, b) : vminps(y, a, b);
      case Opcode::bit_and: return vandps(y, a, b);
      case Opcode::bit_or: return vorps(y, a, b);
      case Opcode::bit_xor: return vxorps(y, a, b);
      case Opcode::equal: return compare(y, a, b, equal);
      case Opcode::not_equal: return compare(y, a, b, not_equal);
      case Opcode::less: return compare(y, a, b, less);
      case Opcode::less_equal: return compare(y, a, b, less_equal);
      case Opcode::select: return select(y, a, b, operand(2));
      case Opcode::widen_lower: return vcvtps2pd(y, half(a.getIdx()));
      case Opcode::widen_upper: return widen_upper(y, a);
      case Opcode::narrow: return vcvtpd2ps(half(y.getIdx()), a);
      case Opcode::spread: return vbroadcastss(y, Xmm(a.getIdx()));
      default: return swap_runs(y, a, operation.lanes * (is_wide_ ? 8 : 4));
    }
    // clang-format on
  }

  void round(const Xmm& y, const Xmm& x, uint8_t mode) {
    if (has_masks_) return is_wide_ ? vrndscalepd(y, x, mode) : vrndscaleps(y, x, mode);
    is_wide_ ? vroundpd(y, x, mode) : vroundps(y, x, mode);
  }

  void compare(const Xmm& y, const Xmm& a, const Xmm& b, uint8_t predicate) {
    if (!has_masks_) return is_wide_ ? vcmppd(y, a, b, predicate) : vcmpps(y, a, b, predicate);
    is_wide_ ? vcmppd(k1, a, b, predicate) : vcmpps(k1, a, b, predicate);
    is_wide_ ? vpmovm2q(y, k1) : vpmovm2d(y, k1);
  }

  void select(const Xmm& y, const Xmm& truth, const Xmm& a, const Xmm& b) {
    if (!has_masks_) return vblendvps(y, b, a, truth);
    // The last number is the truth table of the three registers.
    if (y.getIdx() == a.getIdx()) return vpternlogd(y, truth, b, 0xE2);
    if (y.getIdx() == b.getIdx()) return vpternlogd(y, truth, a, 0xB8);
    if (y.getIdx() != truth.getIdx()) vmovaps(y, truth);
    vpternlogd(y, a, b, 0xCA);
  }

  void widen_upper(const Xmm& y, const Xmm& x) {
    has_masks_ ? vextractf64x4(half(spare_), Zmm(x.getIdx()), 1) : vextractf128(half(spare_), Ymm(x.getIdx()), 1);
    vcvtps2pd(y, half(spare_));
  }

  void swap_runs(const Xmm& y, const Xmm& x, int bytes) {
    constexpr uint8_t halves = 0x4E, neighbours = 0xB1;  // Orders of four.
    if (bytes <= 8) return vpermilps(y, x, bytes == 8 ? halves : neighbours);
    if (has_masks_)
      return vshuff64x2(Zmm(y.getIdx()), Zmm(x.getIdx()), Zmm(x.getIdx()), bytes == 32 ? halves : neighbours);
    vpermpd(Ymm(y.getIdx()), Ymm(x.getIdx()), halves);
  }

  const Routine& routine_;
  bool has_masks_, is_wide_ = false;
  int32_t spare_;
  bool calls_;
  // The first four are the arguments. `columns_` ends up as the first column at which no whole vector starts.
  const Reg64 &cursors_ = calls_ ? rbx : rdi, &rows_ = rsi, &columns_ = rdx, &frame_ = calls_ ? rbp : rcx,
              &column_ = r8;
  std::vector<const Reg64*> homes_;  // By cursor. Null if it stays in memory.
  std::vector<const Reg64*> saved_;
  std::deque<std::array<Xbyak::Label, 2>> labels_;
};

std::vector<uint8_t> encode(const Routine& routine, const Target& target) {
  // Most of it is never touched.
  const size_t capacity =
      (routine.operations.size() + 2) * max_bytes_per_operation + routine.cursors.size() * max_bytes_per_cursor;
  const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(capacity);  // NOLINT(*-c-arrays)
  return {buffer.get(), buffer.get() + Encoder(routine, target, buffer.get(), capacity).run()};
}

}  // namespace

std::span<const Target> targets() {
  static constexpr std::array all{Target{64, 31, encode}, Target{32, 14, encode}};
  return all;
}

const Target* host_target() {
  const int64_t chosen = cpu::highway_target();
  return chosen <= HWY_AVX2 ? &targets()[chosen == HWY_AVX2 ? 1 : 0] : nullptr;
}

}  // namespace weft::detail::machine
