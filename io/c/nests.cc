// A nest as C loops: those that it keeps outside, and those that it reduces inside.

#include <algorithm>

#include "weft/backends/loops/c_text.h"
#include "weft/backends/loops/joining.h"
#include "weft/io/c/steps.h"

namespace weft::detail::c {
namespace {

class NestText {
 public:
  NestText(const StepText& step, const Nest& nest) : out_(step.source), workspace_(step.workspace), nest_(nest) {}

  void write() {
    const auto total = std::ranges::find(nest_.terms, Term::Kind::accumulate, &Term::kind);
    Axes kept, reduced;
    int64_t length = 1;
    for (int64_t loop = 0; loop < std::ssize(nest_.sizes); ++loop) {
      const bool is_reduced = total != nest_.terms.end() && nest_.reduces(nest_.access_of(*total), loop);
      (is_reduced ? reduced : kept).push_back(loop);
      if (is_reduced) length *= nest_.sizes[loop];
    }
    constexpr int64_t short_sum = 32;
    is_long_ = length > short_sum;
    out_.line("{{");
    const int outer = out_.open_loops(nest_.sizes, kept);
    each_total([&](size_t t, const Term& term) { start_total(t, term); });
    const int inner = out_.open_loops(nest_.sizes, reduced);
    for (size_t t = 0; t < nest_.terms.size(); ++t) add_term(t, nest_.terms[t]);
    out_.close(inner);
    each_total([&](size_t t, const Term& term) {
      if (term.index == Term::absent) out_.line("{} = total{};", element(term), t);
    });
    out_.close(outer + 1);
  }

 private:
  template <class Visit>
  void each_total(const Visit& visit) const {
    for (size_t t = 0; t < nest_.terms.size(); ++t) {
      if (nest_.terms[t].kind == Term::Kind::accumulate) visit(t, nest_.terms[t]);
    }
  }

  bool is_compensated(const Term& term) const { return is_long_ && term.op == ScalarOp::add && term.dtype == f32; }

  static std::string element(char letter, const ArrayAccess& access, const std::string& place = "",
                             int64_t number = 0) {
    const std::string in_row = place.empty() ? "" : message(" + {} * {}", access.step, place);
    return message("{}{}[{}{}]", std::string(1, letter), access.source,
                   index_text(access.strides, access.offset + number * access.step), in_row);
  }
  std::string element(const Term& term, const std::string& place = "") const {
    return element(term.writes() ? 'y' : 'x', nest_.access_of(term), place, term.number);
  }

  static std::string literal_text(const Term& term) {
    return number_text(term.dtype, reinterpret_cast<const std::byte*>(&term.number));
  }

  void start_total(size_t t, const Term& term) {
    const bool scatters = term.index != Term::absent;
    const std::string start = term.initial != Term::absent
                                  ? element('x', nest_.reads[term.initial], scatters ? "k" : "")
                                  : literal_text(identity_of(term.op, term.dtype));
    if (!scatters) {
      return out_.line("{0} total{1} = {2}{3};", type_name(term.dtype), t, start,
                       is_compensated(term) ? message(", excess{} = 0", t) : "");
    }
    const int64_t length = nest_.access_of(term).length;
    out_.line("for (long k = 0; k < {}; ++k) {} = {};", length, element(term, "k"), start);
    if (!is_compensated(term)) return;
    out_.line("f32* excess{} = {};", t, Workspace::pointer(f32, workspace_.reserve(f32, length)));
    out_.line("for (long k = 0; k < {}; ++k) excess{}[k] = 0;", length, t);
  }

  void add_term(size_t t, const Term& term) {
    std::vector<std::string> operands;
    for (const int32_t operand : term.used()) operands.push_back(message("v{}", operand));
    const std::string place = term.index != Term::absent ? message("at{}", t) : "";
    if (!place.empty()) {
      const int64_t length = nest_.access_of(term).length;
      out_.line("i64 {} = {};", place, element('x', nest_.reads[term.index]));
      if (term.wraps) out_.line("if ({0} < 0) {0} += {1};", place, length);
      out_.line("if ({0} < 0 || {0} >= {1}) return {2};", place, length, int{bad_index});
    } else if (term.can_fail()) {
      out_.line("if ({} == 0) return {};", operands[1], int{division_by_zero});
    }
    if (term.kind == Term::Kind::store) return out_.line("{} = {};", element(term), operands[0]);
    if (term.kind == Term::Kind::accumulate) {
      const std::string total = place.empty() ? message("total{}", t) : element(term, place);
      const std::string excess = message(place.empty() ? "excess{}" : "excess{}[{}]", t, place);
      return out_.line("{} = {};", total,
                       is_compensated(term) ? message("sum_f32({}, &{}, {})", total, excess, operands[0])
                                            : expression(term.op, term.dtype, {total, operands[0]}));
    }
    const DType last = operands.empty() ? term.dtype : nest_.terms[term.used().back()].dtype;
    const std::string value = term.kind == Term::Kind::literal ? literal_text(term)
                              : term.kind == Term::Kind::load  ? element(term, place)
                              : term.op == ScalarOp::cast      ? converted(operands[0], last, term.dtype)
                                                          : in_precision(expression(term.op, last, operands), last);
    out_.line("const {} v{} = {};", type_name(term.dtype), t, value);
  }

  Source& out_;
  Workspace& workspace_;
  const Nest& nest_;
  bool is_long_ = false;
};

}  // namespace

void write_nest(const StepText& step, const Nest& nest) {
  for (const Nest& part : apart_by_reduction(nest)) {
    // The loops go in the order in which the largest array lies.
    const auto footprint = [&](const ArrayAccess* access) { return part.footprint(*access); };
    LoopMap order;
    for (const int64_t loop : memory_order(std::ranges::max(part.accesses(), {}, footprint)->strides)) {
      order.sizes.push_back(part.sizes[loop]);
      order.loops.push_back({loop});
    }
    const Nest ordered = remapped(part, order);
    NestText(step, ordered.count() == 0 ? ordered : with_fewest_loops(ordered)).write();
  }
}

}  // namespace weft::detail::c
