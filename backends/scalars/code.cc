#include "weft/backends/scalars/code.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "weft/backends/cpu/kernels/block_loops.h"
#include "weft/core/hash.h"

namespace weft::detail::scalars {
namespace {

using Kind = Statement::Kind;

double value_of(const Statement& literal) {
  if (literal.dtype == f32) return std::bit_cast<float>(static_cast<uint32_t>(literal.place));
  return literal.dtype == f64 ? std::bit_cast<double>(literal.place) : static_cast<double>(literal.place);
}

/// The operands that make its result infinite or NaN if they are.
std::span<const Number> contagious_operands(const Statement& statement) {
  using enum ScalarOp;
  if (statement.kind != Kind::compute) return {};
  if (statement.op == divide) return statement.used().first(1);
  constexpr std::array ops{add, subtract, multiply, neg, abs, sqrt, sin, cos, log};
  return std::ranges::count(ops, statement.op) > 0 ? statement.used() : std::span<const Number>();
}

/// By statement, whether it is a guard that a later one implies.
std::vector<bool> idle_guards(const std::vector<Statement>& statements) {
  std::vector<bool> is_idle(statements.size()), is_covered(statements.size());
  for (auto end = static_cast<int32_t>(statements.size()), begin = end; end > 0; end = begin - 1) {
    // A guard covers only its own stretch of straight code, as others may run more often.
    std::unordered_multimap<Number, int32_t> guards;
    for (begin = end; begin > 0 && !statements[begin - 1].is_control(); --begin) {
      if (statements[begin - 1].kind == Kind::guard) guards.emplace(statements[begin - 1].operands[0], begin - 1);
    }
    for (Number number = end - 1; number >= begin && !guards.empty(); --number) {
      for (auto [guard, last] = guards.equal_range(number); guard != last; ++guard) {
        is_idle[guard->second] = is_covered[number];
        is_covered[number] = true;
      }
      if (!is_covered[number]) continue;
      for (const Number operand : contagious_operands(statements[number]))
        is_covered[operand] = is_covered[operand] || operand >= begin;
    }
  }
  return is_idle;
}

}  // namespace

size_t Code::Hash::operator()(const Statement& s) const {
  auto hash =
      static_cast<uint64_t>(s.place) * golden_gamma + static_cast<uint64_t>(s.array) * 64 + static_cast<uint64_t>(s.op);
  for (const Number operand : s.operands) hash = hash * golden_gamma + operand;
  return mix(hash);
}

Number Code::add(const Statement& statement) {
  const Kind kind = statement.kind;
  if (kind == Kind::end_loop || kind == Kind::begin_else || kind == Kind::end_if) open_scopes_.pop_back();
  if (kind == Kind::begin_loop || kind == Kind::begin_if || kind == Kind::begin_else) open_scopes_.push_back(size());
  scope_of_.push_back(open_scopes_.empty() || kind == Kind::literal ? -1 : open_scopes_.back());
  statements_.push_back(statement);
  return size() - 1;
}

Number Code::shared(const Statement& statement) {
  const auto [found, is_new] = known_.try_emplace(statement);
  Number& number = found->second;
  const bool is_in_reach = !is_new && number < size() && statements_[number] == statement &&
                           (scope_of_[number] < 0 || std::ranges::count(open_scopes_, scope_of_[number]) > 0);
  return is_in_reach ? number : number = add(statement);
}

void Code::rewind(int32_t size) {
  statements_.resize(size);
  scope_of_.resize(size);
  std::erase_if(open_scopes_, [&](int32_t begin) { return begin >= size; });
}

Number Code::real(DType dtype, double x) {
  return literal(dtype, dtype == f64 ? std::bit_cast<int64_t>(x) : std::bit_cast<uint32_t>(static_cast<float>(x)));
}

bool Code::is(Number number, double value) const {
  return is_literal(number) && value_of(statements_[number]) == value;
}

Number Code::negated(Number number) const {
  const Statement& statement = statements_[number];
  return statement.kind == Kind::compute && statement.op == ScalarOp::neg ? statement.operands[0] : no_number;
}

void Code::guard(Number number) {
  const Statement& statement = statements_[number];
  if (!is_float(statement.dtype) || (is_literal(number) && std::isfinite(value_of(statement)))) return;
  shared({Kind::guard, statement.dtype, {}, {number, no_number, no_number}});
}

Number Code::folded(ScalarOp op, DType dtype, const std::array<Number, 3>& operands) {
  // Each is as long as a vector, as some ops have only vector loops.
  std::array<std::array<int64_t, 8>, 4> numbers{};
  std::array<cpu::BlockOperand, 3> blocks{};
  DType last = dtype;
  for (size_t k = 0; k < 3 && operands[k] != no_number; ++k) {
    numbers[k][0] = statements_[operands[k]].place;
    blocks[k] = {numbers[k].data(), cpu::BlockOperand::advancing};
    last = statements_[operands[k]].dtype;
  }
  cpu::loop_table().at({op, last, dtype})(numbers[3].data(), blocks.data(), 1);
  return literal(
      dtype, static_cast<int64_t>(static_cast<uint64_t>(numbers[3][0]) & (~uint64_t{0} >> (64 - 8 * size_of(dtype)))));
}

Number Code::simplified_product(DType dtype, Number a, Number b) {
  if (is_literal(b)) std::swap(a, b);
  if (is(a, 1)) return b;
  if (is(a, 0)) {
    if (zeros == Zeros::guarded) guard(b);
    has_lost_signs_ |= zeros == Zeros::guarded;
    return literal(dtype, 0);
  }
  if (is(a, -1)) return compute(ScalarOp::neg, dtype, b);
  // Moved outward, a sign often ends in a subtraction.
  if (negated(b) != no_number) std::swap(a, b);
  return negated(a) != no_number ? compute(ScalarOp::neg, dtype, compute(ScalarOp::multiply, dtype, negated(a), b))
                                 : no_number;
}

Number Code::simplified_sum(ScalarOp op, DType dtype, Number a, Number b) {
  if (op == ScalarOp::add && (is(a, 0) || (negated(a) != no_number && !is(b, 0)))) std::swap(a, b);
  if (is(a, 0) || is(b, 0)) {
    has_lost_signs_ |= zeros == Zeros::guarded;
    return is(b, 0) ? a : compute(ScalarOp::neg, dtype, b);
  }
  return negated(b) != no_number
             ? compute(op == ScalarOp::add ? ScalarOp::subtract : ScalarOp::add, dtype, a, negated(b))
             : no_number;
}

Number Code::simplified(ScalarOp op, DType dtype, Number a, Number b, Number c) {
  // clang-format off
  switch (op) {
    case ScalarOp::cast: return statements_[a].dtype == dtype ? a : no_number;
    case ScalarOp::where: return (b == c && is_literal(b)) || is(a, 1) ? b : is(a, 0) ? c : no_number;
    case ScalarOp::neg: return negated(a);
    case ScalarOp::multiply: return simplified_product(dtype, a, b);
    case ScalarOp::add: case ScalarOp::subtract: return simplified_sum(op, dtype, a, b);
    case ScalarOp::divide: return is(b, 1) || (is(a, 0) && zeros == Zeros::strong) ? a : no_number;
    default: return no_number;
  }
  // clang-format on
}

Number Code::compute(ScalarOp op, DType dtype, Number a, Number b, Number c) {
  Statement statement{Kind::compute, dtype, op, {a, b, c}};
  const bool is_known = std::ranges::all_of(statement.used(), [&](Number operand) { return is_literal(operand); });
  Number result = is_known ? folded(op, dtype, statement.operands) : simplified(op, dtype, a, b, c);
  if (result == no_number) {
    if ((op == ScalarOp::add || op == ScalarOp::multiply) && a > b)
      std::swap(statement.operands[0], statement.operands[1]);
    result = shared(statement);
  }
  // These are the ops that show the sign of a zero.
  if (has_lost_signs_ && zeros == Zeros::guarded) {
    if (op == ScalarOp::pow || (op == ScalarOp::divide && (!is_literal(b) || is(b, 0)))) guard(result);
    if (op == ScalarOp::atan2) compute(ScalarOp::divide, dtype, real(dtype, 1), a);
  }
  return result;
}

Number Code::combine(ScalarOp op, std::vector<Number> terms) {
  const DType dtype = statements_[terms[0]].dtype;
  for (size_t k = 0; k + 1 < terms.size(); k += 2) terms.push_back(compute(op, dtype, terms[k], terms[k + 1]));
  return terms.back();
}

std::vector<Statement> Code::finished() const {
  const std::vector<bool> is_idle = idle_guards(statements_);
  std::unordered_multimap<Number, int32_t> assignments;
  std::vector<bool> is_live(statements_.size());
  std::vector<int32_t> pending;
  const auto need = [&](int32_t position) {
    if (!is_live[position]) pending.push_back(position);
    is_live[position] = true;
  };
  for (int32_t position = 0; position < size(); ++position) {
    const Statement& statement = statements_[position];
    if (statement.kind == Kind::assign) assignments.emplace(statement.array, position);
    if (statement.kind >= Kind::store && !is_idle[position]) need(position);
  }
  while (!pending.empty()) {
    const int32_t position = pending.back();
    pending.pop_back();
    std::ranges::for_each(statements_[position].used(), need);
    if (statements_[position].kind != Kind::variable) continue;
    for (auto [found, last] = assignments.equal_range(position); found != last; ++found) need(found->second);
  }
  std::vector<Statement> kept;
  std::vector<Number> numbers(statements_.size());
  for (int32_t position = 0; position < size(); ++position) {
    if (!is_live[position]) continue;
    numbers[position] = static_cast<Number>(kept.size());
    Statement& statement = kept.emplace_back(statements_[position]);
    for (Number& operand : std::span(statement.operands).first(statement.used().size())) operand = numbers[operand];
    if (statement.kind == Kind::assign) statement.array = numbers[statement.array];
  }
  return kept;
}

}  // namespace weft::detail::scalars
