// Loops and branches as code on numbers. What a loop carries stays a literal if its body keeps it so, and the rows of a
// stack pass their literals on. So the zeros of a sparse state fold in the backward loop too.

#include <cmath>

#include "weft/backends/scalars/unroller.h"

namespace weft::detail::scalars {

class Unroller::ControlFlow {
 public:
  ControlFlow(Unroller& unroller, Scope& scope, const Step& step)
      : unroller_(unroller), code_(unroller.code_), scope_(scope), step_(step), arguments_(step.inputs.size()) {}

  void run() {
    insist(unroller_.members_ == 1);
    std::vector<bool> outputs;
    outputs.reserve(step_.outputs.size());
    for (const SlotId output : step_.outputs) outputs.push_back(array(output).present);
    const std::optional<LoopForm> loop = step_.op.get<SubgraphOp>().loop_form(outputs);
    constexpr int64_t most_unrolled = 4, most_unrolled_inside = 32;
    const bool has_stacks = loop && (loop->sliced > 0 || loop->results.back() >= loop->carried);
    const bool unrolls =
        loop && loop->condition < 0 && loop->steps < 0 &&
        loop->length <= (has_stacks && &scope_ != &unroller_.top_ ? most_unrolled_inside : most_unrolled);
    for (int64_t i = 0; i < std::ssize(arguments_); ++i) {
      const bool is_stack = loop && !unrolls && i >= loop->carried && i < loop->carried + loop->sliced;
      if (step_.inputs[i] != none && !is_stack) arguments_[i] = unroller_.elements(scope_, step_.inputs[i]);
    }
    const int32_t size = code_.size();
    const double cost = unroller_.cost_of_kernels_;
    !loop ? choose(outputs) : unrolls ? unroll(*loop) : repeat(*loop);
    // A body runs many times, so it must pay on its own.
    constexpr double cost_of_a_step = 300;
    insist(code_.size() - size <= 1.5 * (unroller_.cost_of_kernels_ - cost) + cost_of_a_step);
  }

 private:
  using Numbers = std::vector<Number>;
  using Kind = Statement::Kind;

  const Array& array(SlotId slot) const { return scope_.schedule.slots[slot].array; }

  std::vector<Numbers> run_body(size_t body, std::span<const Numbers> arguments) {
    Scope inner{step_.subgraphs->bodies[body]};
    for (SlotId slot = 0; slot < std::ssize(inner.schedule.slots); ++slot) {
      const BufferId id = inner.schedule.slots[slot].buffer;
      if (id != none && inner.schedule.buffers[id].kind == Buffer::Kind::input)
        inner.known[slot] = {arguments[inner.schedule.buffers[id].position]};
    }
    for (const Step& step : inner.schedule.steps) unroller_.run(inner, step);
    std::vector<Numbers> results;
    results.reserve(inner.schedule.results.size());
    for (const SlotId result : inner.schedule.results) results.push_back(unroller_.elements(inner, result));
    return results;
  }

  void set_output(int64_t output, const Numbers& numbers, int64_t first = 0) {
    if (!array(step_.outputs[output]).present) return;
    for (const Number number : numbers) unroller_.result(scope_, step_.outputs[output], first++) = number;
  }

  void choose(const std::vector<bool>& outputs) {
    std::vector<Numbers> variables;
    for (int64_t k = 0; k < std::ssize(outputs); ++k) {
      if (!outputs[k]) continue;
      Numbers& numbers = variables.emplace_back();
      for (int64_t place = 0; place < array(step_.outputs[k]).count(); ++place) {
        unroller_.result(scope_, step_.outputs[k], place) =
            numbers.emplace_back(code_.add({Kind::variable, array(step_.outputs[k]).dtype}));
      }
    }
    for (const size_t body : {0, 1}) {
      body == 0 ? code_.control(Kind::begin_if, arguments_[0][0]) : code_.control(Kind::begin_else);
      const std::vector<Numbers> results = run_body(body, std::span(arguments_).subspan(1));
      for (size_t k = 0; k < results.size(); ++k) {
        for (size_t place = 0; place < results[k].size(); ++place) code_.assign(variables[k][place], results[k][place]);
      }
    }
    code_.control(Kind::end_if);
  }

  void unroll(const LoopForm& loop) {
    const std::vector<Numbers> whole = arguments_;
    for (int64_t done = 0; done < loop.length; ++done) {
      const int64_t place = loop.reverse ? loop.length - 1 - done : done;
      for (int64_t i = loop.carried; i < loop.carried + loop.sliced; ++i) {
        const int64_t row = std::ssize(whole[i]) / loop.length;
        arguments_[i].assign(whole[i].begin() + place * row, whole[i].begin() + (place + 1) * row);
      }
      std::vector<Numbers> results = run_body(0, arguments_);
      for (size_t r = 0; r < results.size(); ++r) {
        const int64_t output = loop.results[r];
        output < loop.carried ? void(arguments_[output] = results[r])
                              : set_output(output, results[r], place * std::ssize(results[r]));
      }
    }
    for (int64_t k = 0; k < loop.carried; ++k) set_output(k, arguments_[k]);
  }

  void repeat(const LoopForm& loop) {
    constexpr int most_guesses = 8;
    insist(loop.length > 0);
    for (int64_t i = loop.carried; i < loop.carried + loop.sliced; ++i) {
      if (step_.inputs[i] == none) continue;
      insist(&scope_ == &unroller_.top_);
      if (scope_.known.contains(step_.inputs[i]) && unroller_.facts_.transparent[step_.inputs[i]] == nullptr)
        unroller_.store(step_.inputs[i]);
    }
    const std::vector<Numbers> initial(arguments_.begin(), arguments_.begin() + loop.carried);
    std::vector<std::vector<bool>> varies;
    for (const Numbers& numbers : initial) {
      varies.emplace_back();
      for (const Number number : numbers) varies.back().push_back(!code_.is_literal(number));
    }
    const int32_t size = code_.size();
    const size_t arrays = unroller_.arrays_.size();
    const double cost = unroller_.cost_of_kernels_;
    for (int guesses = 1; !write_loop(loop, initial, varies); ++guesses) {
      code_.rewind(size);
      unroller_.arrays_.resize(arrays);
      unroller_.cost_of_kernels_ = cost;
      for (std::vector<bool>& flags : varies)
        flags = guesses < most_guesses ? flags : std::vector<bool>(flags.size(), true);
    }
    for (int64_t k = 0; k < loop.carried; ++k) set_output(k, arguments_[k]);
  }

  Number variable(Number start) {
    const Number made = code_.add({Kind::variable, code_[start].dtype});
    code_.assign(made, start);
    return made;
  }

  /// Returns false, and marks them, if more of the carried numbers vary than `varies` says.
  bool write_loop(const LoopForm& loop, const std::vector<Numbers>& initial, std::vector<std::vector<bool>>& varies) {
    const auto real = [&](auto number) { return code_.real(f64, static_cast<double>(number)); };
    for (size_t k = 0; k < initial.size(); ++k) {
      for (size_t e = 0; e < initial[k].size(); ++e)
        arguments_[k][e] = varies[k][e] ? variable(initial[k][e]) : initial[k][e];
    }
    const Number steps = loop.steps < 0 ? real(loop.length)
                                        : code_.compute(ScalarOp::minimum, f64,
                                                        code_.compute(ScalarOp::cast, f64, arguments_[loop.steps][0]),
                                                        real(loop.length));
    const Number done = variable(real(0));
    code_.control(Kind::begin_loop);
    if (loop.condition >= 0) code_.control(Kind::exit_unless, arguments_[loop.condition][0]);
    code_.control(Kind::exit_unless, code_.compute(ScalarOp::less, boolean, done, steps));
    const Number next = code_.compute(ScalarOp::add, f64, done, real(1));
    const Number place = loop.reverse ? code_.compute(ScalarOp::subtract, f64, steps, next) : done;
    std::vector<int32_t> stacks;
    stacks.reserve(loop.results.size());
    for (const int64_t output : loop.results)
      stacks.push_back(output >= loop.carried ? row_of(loop, step_.outputs[output], place, true) : -1);
    load_slices(loop, place);
    std::vector<Numbers> results = run_body(0, arguments_);
    bool was_right = true;
    std::vector<std::pair<Number, Number>> updates{{done, next}};
    for (size_t r = 0; r < results.size(); ++r) {
      const int64_t k = loop.results[r];
      if (k >= loop.carried) store_row(step_.outputs[k], stacks[r], results[r]);
      for (size_t e = 0; k < loop.carried && e < results[r].size(); ++e) {
        if (results[r][e] == arguments_[k][e]) continue;
        was_right = was_right && varies[k][e];
        varies[k][e] = true;
        // A variable that another takes over must be saved before it changes.
        updates.emplace_back(arguments_[k][e],
                             code_[results[r][e]].kind == Kind::variable ? variable(results[r][e]) : results[r][e]);
      }
    }
    if (!was_right) return false;
    for (const auto& [target, value] : updates) code_.assign(target, value);
    code_.control(Kind::end_loop);
    if (loop.must_end) {
      code_.guard(loop.condition >= 0
                      ? code_.compute(ScalarOp::where, f64, arguments_[loop.condition][0], real(NAN), real(0))
                      : real(NAN));
    }
    return true;
  }

  /// The array for one row of a stack.
  int32_t row_of(const LoopForm& loop, SlotId stack, Number place, bool is_output) {
    const Array& whole = array(stack);
    constexpr int64_t longest_row = 4096;
    insist(&scope_ == &unroller_.top_ && whole.count() / loop.length <= longest_row &&
           (whole.dtype == boolean || size_of(whole.dtype) >= 4) && !is_complex(whole.dtype));
    if (is_output) unroller_.array_of({stack, whole.dtype, true});
    const int32_t row = unroller_.array_of({stack, whole.dtype, is_output, true});
    code_.add({.kind = Kind::point,
               .operands = {place, no_number, no_number},
               .array = row,
               .place = whole.count() / loop.length});
    return row;
  }

  void load_slices(const LoopForm& loop, Number place) {
    std::vector<int32_t> rows(arguments_.size());
    for (int64_t i = loop.carried; i < loop.carried + loop.sliced; ++i) {
      if (step_.inputs[i] != none) rows[i] = row_of(loop, step_.inputs[i], place, false);
    }
    for (int64_t i = loop.carried; i < loop.carried + loop.sliced; ++i) {
      const SlotId stack = step_.inputs[i];
      if (stack == none) continue;
      const DType dtype = array(stack).dtype;
      const int64_t length = array(stack).count() / loop.length;
      const auto literals = unroller_.facts_.stacks.find(stack);
      const auto known = scope_.known.find(stack);
      arguments_[i].clear();
      for (int64_t e = 0; e < length; ++e) {
        bool is_steady = known != scope_.known.end();
        for (int64_t k = 1; is_steady && k < loop.length; ++k)
          is_steady = known->second.numbers[k * length + e] == known->second.numbers[e];
        const std::optional<int64_t> bits =
            literals != unroller_.facts_.stacks.end() ? literals->second[e] : std::nullopt;
        arguments_[i].push_back(is_steady ? known->second.numbers[e]
                                : bits    ? code_.literal(dtype, *bits)
                                          : code_.load(rows[i], dtype, e));
      }
    }
  }

  void store_row(SlotId stack, int32_t row, const Numbers& numbers) {
    std::vector<std::optional<int64_t>>& literals = unroller_.facts_.stacks[stack] = {};
    for (int64_t e = 0; e < std::ssize(numbers); ++e) {
      code_.store(row, e, numbers[e]);
      literals.push_back(code_.is_literal(numbers[e]) ? std::optional(code_[numbers[e]].place) : std::nullopt);
    }
  }

  Unroller& unroller_;
  Code& code_;
  Scope& scope_;
  const Step& step_;
  std::vector<Numbers> arguments_;  // By input.
};

void Unroller::run_control_flow(Scope& scope, const Step& step) { ControlFlow(*this, scope, step).run(); }

}  // namespace weft::detail::scalars
