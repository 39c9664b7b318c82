#include "weft/autograd/gradcheck/gradcheck.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "weft/autograd/gradcheck/subject.h"

namespace weft {
namespace detail {
namespace {

/// What derivatives are compared with: finite differences, or themselves in float64 on `cpu`.
enum class Stage { differences, reference };

/// Runs one stage for each order and mode, up to the first failure.
GradcheckResult check_orders(Subject subject, Stage stage, const GradcheckOptions& options) {
  std::vector modes{AutodiffMode::reverse, AutodiffMode::forward};
  if (options.mode) modes = {*options.mode};
  Subject wide = subject.widened();

  for (int order = 1; order <= options.order; ++order) {
    const Tensors results = wide.compiled(Backend::cpu, options)(wide.point);
    const auto derivative = [&](const Subject& of, AutodiffMode mode) {
      return of.derivative(mode, results, options.seed + order);
    };
    for (const AutodiffMode mode : modes) {
      std::vector<std::string> inputs;
      for (const size_t i : subject.varied) {
        if (mode == AutodiffMode::reverse) inputs.push_back(subject.input_names[i]);
      }
      GradcheckResult result;
      try {
        result = stage == Stage::differences
                     ? compare_with_differences(wide, derivative(wide, mode), mode, options)
                     : compare_with_reference(derivative(subject, mode), derivative(wide, mode), inputs, options);
      } catch (const Error& error) {
        result = {.verdict = Verdict::no_gradient, .details = error.what()};
      }
      result.order = order;
      result.mode = mode;
      if (!result) return result;
    }
    // The next order is the first derivative of this one, by its seeds too.
    if (order == options.order) break;
    wide = derivative(wide, modes[0]);
    subject = stage == Stage::reference ? derivative(subject, modes[0]) : wide;
  }
  return {};
}

/// Finds the op behind a failure of the first stage, by checking each alone.
void find_culprit(const Subject& wide, GradcheckOptions options, GradcheckResult& result) {
  options.order = result.order;
  const std::vector<Part> parts = parts_of(wide, Backend::cpu, options);
  const Part *declared_constant = nullptr, *singular = nullptr;
  Verdict singularity = Verdict::passed;
  for (const Part& part : parts) {
    if (part.subject.varied.empty()) continue;
    const Verdict alone = check_orders(part.subject, Stage::differences, options).verdict;
    // A `stop_gradient` always fails alone but is often harmless, so it is the last suspect.
    if (alone == Verdict::wrong_gradient && part.has_constant_input) {
      if (declared_constant == nullptr) declared_constant = &part;
    } else if (alone == result.verdict) {
      return blame(part, result);
    } else if (singular == nullptr && (alone == Verdict::kink || alone == Verdict::not_finite)) {
      singular = &part;
      singularity = alone;
    }
  }
  if (result.verdict == Verdict::no_gradient) return;
  if (singular != nullptr && (declared_constant == nullptr || result.verdict != Verdict::wrong_gradient)) {
    // No rule is wrong, but the chain rule does not hold through a kink, even where the whole is smooth.
    if (singularity == Verdict::kink) result.verdict = Verdict::kink;
    blame(*singular, result);
    if (singularity == Verdict::not_finite) result.details += "\n  its result is not finite";
  } else if (declared_constant != nullptr) {
    blame(*declared_constant, result);
    result.details += "\n  it declares a zero gradient for an input that its result depends on";
  }
}

void check_options(const GradcheckOptions& options) {
  require(options.order >= 1, "gradcheck: the order must be at least 1, not {}", options.order);
  for (const double tolerance :
       {options.tolerance, options.absolute_tolerance, options.backend_tolerance.value_or(0)}) {
    require(tolerance >= 0, "gradcheck: a tolerance must be at least 0, not {}", tolerance);
  }
}

/// The function with an input in place of each parameter, so that running it touches none.
Subject subject_of(const Function& function, const Tensors& point, std::vector<std::string> names,
                   const Parameters& checked) {
  Subject subject{{}, point, {}, std::move(names), {}};
  for (size_t i = 0; i < point.size(); ++i) {
    if (is_inexact(point[i].dtype())) subject.varied.push_back(i);
  }
  const Parameters read = function.parameters();
  for (const Parameter& parameter : checked) {
    require(is_inexact(parameter.type().dtype), "gradcheck: the parameter \"{}\" is {}, which has no gradient",
            parameter.name(), parameter.type());
    require(std::ranges::count(read, parameter) > 0, "gradcheck: no output depends on the parameter \"{}\"",
            parameter.name());
  }
  for (const Parameter& parameter : read) {
    if (std::ranges::count(checked, parameter) > 0) subject.varied.push_back(subject.point.size());
    subject.point.push_back(parameter.value());
    subject.input_names.push_back(parameter.name());
  }
  subject.function = function.with_inputs_for(read);
  for (size_t k = 0; k < function.outputs.size(); ++k) subject.output_names.push_back(message("output {}", k));

  require(!subject.varied.empty(), "gradcheck: no input or listed parameter is a float or a complex number");
  require(std::ranges::any_of(function.types(function.outputs), is_inexact, &TensorType::dtype),
          "gradcheck: no output is a float or a complex number");
  return subject;
}

GradcheckResult check(const Function& function, const Tensors& point, std::vector<std::string> names,
                      const GradcheckOptions& options) {
  check_options(options);
  const Subject subject = subject_of(function, point, std::move(names), options.parameters), wide = subject.widened();
  // This runs first so that a point that does not fit, or a function that cannot run, throws its own error.
  GradcheckResult values = compare_with_reference(subject, wide, {}, options);

  GradcheckResult result = check_orders(wide, Stage::differences, options);
  if (!result) {
    find_culprit(wide, options, result);
    return result;
  }
  return values ? check_orders(subject, Stage::reference, options) : values;
}

}  // namespace
}  // namespace detail

std::string to_string(const GradcheckResult& result) {
  static constexpr std::array headlines{"passed",
                                        "wrong gradient",
                                        "wrong kernel",
                                        "too far from float64",
                                        "a kink, so check at another point",
                                        "not finite, so check at another point",
                                        "no gradient"};
  const std::string text = detail::message("gradcheck: {}", headlines.at(static_cast<size_t>(result.verdict)));
  if (result) return text + ".";
  const std::string stage =
      detail::message("order {}, {} mode", result.order, result.mode == AutodiffMode::reverse ? "reverse" : "forward");
  return detail::message("{} ({})\n  {}", text, result.order == 0 ? "the function itself" : stage, result.details);
}

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result) { return out << to_string(result); }

GradcheckResult gradcheck(const GraphFunction& function, const std::vector<Tensor>& point,
                          const GradcheckOptions& options) {
  std::vector<TensorType> types;
  std::vector<std::string> names;
  for (const Tensor& tensor : point) {
    names.push_back(detail::message("argument {}", types.size()));
    types.push_back(tensor.type());
  }
  const auto body = [&](const Values& arguments) { return function.call(arguments); };
  return detail::check(detail::Function::of(types, body), point, std::move(names), options);
}

GradcheckResult gradcheck(const Values& inputs, const Values& outputs, const std::vector<Tensor>& point,
                          const GradcheckOptions& options) {
  require(!outputs.empty(), "gradcheck: there are no outputs");
  require(point.size() == inputs.size(), "gradcheck: there are {} tensors for {} inputs", point.size(), inputs.size());
  const Graph graph = outputs[0].graph();
  const detail::Function function{graph, detail::ids_in(graph, inputs, "gradcheck"),
                                  detail::ids_in(graph, outputs, "gradcheck")};
  std::vector<std::string> names;
  for (const Value& input : inputs) {
    const Op& op = detail::producer(input).op;
    const auto* source = op.get_if<detail::InputOp>();
    require(source != nullptr, "gradcheck: an input must come from Graph::input, not from {}", op.name());
    names.push_back(source->name);
  }
  return detail::check(function, point, std::move(names), options);
}

}  // namespace weft
