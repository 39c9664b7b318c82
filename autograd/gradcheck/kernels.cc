// Checks results against those in float64 on `cpu`.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "weft/autograd/gradcheck/subject.h"
#include "weft/ops/create/rng.h"

namespace weft::detail {
namespace {

struct Precision {
  double rounding;   ///< The relative error of one number.
  double tolerance;  ///< What a right result stays within, relative to its largest element.
};

/// That of the narrowest dtype in the subject.
Precision precision_of(const Subject& subject, const GradcheckOptions& options) {
  const auto uses = [&](DType dtype) {
    return std::ranges::any_of(Access::data(subject.function.graph).nodes, [&](const Node& node) {
      return std::ranges::count(node.outputs, dtype, &TensorType::dtype) > 0;
    });
  };
  Precision precision = uses(bf16)               ? Precision{0x1p-8, 5e-2}
                        : uses(f16)              ? Precision{0x1p-11, 1e-2}
                        : uses(f32) || uses(c64) ? Precision{0x1p-24, 1e-4}
                                                 : Precision{0x1p-53, 1e-9};
  precision.tolerance = options.backend_tolerance.value_or(precision.tolerance);
  return precision;
}

Tensor as_numbers(const Tensor& tensor) { return tensor.to(is_complex(tensor.dtype()) ? c128 : f64); }

double largest_in(const Tensor& tensor) {
  return is_inexact(tensor.dtype()) ? largest(reals_of(as_numbers(tensor))) : 0;
}

/// Describes the first number that is further than `allowed` from the reference, if one is.
GradcheckResult first_difference(const std::string& name, const Tensor& result, const Tensor& reference, double allowed,
                                 const GradcheckOptions& options) {
  const Tensor actual = as_numbers(result), expected = as_numbers(reference);
  const std::span<const double> a = reals_of(actual), b = reals_of(expected);
  const auto is_close = [&](double x, double y) {
    return x == y || std::abs(x - y) <= allowed || (std::isnan(x) && std::isnan(y));
  };
  const int64_t place = std::ranges::mismatch(a, b, is_close).in1 - a.begin();
  if (place == std::ssize(a)) return {};
  return {.verdict = Verdict::imprecise,
          .element = element_at(result, place),
          .actual = a[place],
          .expected = b[place],
          .details = fmt::format("{} is {:.8g} in {} on {}, but {:.8g} in {} on cpu", place_text(name, result, place),
                                 a[place], to_string(result.dtype()), options.backend, b[place],
                                 to_string(reference.dtype()))};
}

/// The point, with an error of one rounding in each number.
Tensors shaken(Tensors point, double rounding, const Rng& rng) {
  for (Tensor& tensor : point) {
    if (!is_inexact(tensor.dtype())) continue;
    const Tensor factors = rng.uniform(tensor.sizes(), 1 - 2 * rounding, 1 + 2 * rounding, tensor.dtype());
    tensor = tensor.clone();
    std::ranges::transform(reals_of(tensor), reals_of(factors), reals_of(tensor).begin(), std::multiplies());
  }
  return point;
}

/// A kernel is right if it errs by little more than the rounding of its inputs would explain.
GradcheckResult check_kernel(const Part& part, const GradcheckOptions& options) {
  constexpr int shakes = 4, margin = 8;
  const Precision precision = precision_of(part.subject, options);
  const Subject wide = part.subject.widened();
  Program reference = wide.compiled(Backend::cpu, options);
  const Tensors expected = reference(wide.point);
  const Rng rng(options.seed);
  for (size_t k = 0; k < expected.size(); ++k) {
    const Tensor exact = as_numbers(expected[k]);
    double sensitivity = 0;
    for (int shake = 0; shake < shakes; ++shake) {
      Tensor change = as_numbers(reference(shaken(wide.point, precision.rounding, rng))[k]);
      std::ranges::transform(reals_of(change), reals_of(exact), reals_of(change).begin(), std::minus());
      sensitivity = std::max(sensitivity, largest(reals_of(change)));
    }
    // What overflows or underflows the dtype is no fault of the kernel.
    const Tensor rounded = expected[k].to(part.results[k].dtype()).to(expected[k].dtype());
    const double allowed =
        precision.tolerance * largest_in(rounded) + margin * sensitivity + options.absolute_tolerance;
    GradcheckResult result = first_difference(wide.output_names[k], part.results[k], rounded, allowed, options);
    if (!result) return result;
  }
  return {};
}

}  // namespace

GradcheckResult compare_with_reference(const Subject& subject, const Subject& wide,
                                       const std::vector<std::string>& inputs, const GradcheckOptions& options) {
  const Tensors actual = subject.compiled(options.backend, options)(subject.point);
  const Tensors expected = wide.compiled(Backend::cpu, options)(wide.point);
  const double tolerance = precision_of(subject, options).tolerance;
  const auto compare = [&](double least_scale) {
    for (size_t k = 0; k < actual.size(); ++k) {
      if (!is_inexact(actual[k].dtype())) continue;
      const double allowed = tolerance * std::max(largest_in(expected[k]), least_scale) + options.absolute_tolerance;
      GradcheckResult result = first_difference(subject.output_names[k], actual[k], expected[k], allowed, options);
      if (!inputs.empty()) result.input = inputs[k];
      if (!result) return result;
    }
    return GradcheckResult();
  };

  GradcheckResult result = compare(0);
  if (result) return result;
  for (const Part& part : parts_of(subject, options.backend, options)) {
    const GradcheckResult alone = check_kernel(part, options);
    if (alone) continue;
    result.verdict = Verdict::wrong_kernel;
    blame(part, result);
    result.details += "\n  there, " + alone.details;
    return result;
  }
  // Every kernel is right, so an output that is small only because its terms cancel may be as noisy as the others.
  double scale = 1;
  for (const Tensor& output : expected) scale = std::max(scale, largest_in(output));
  return compare(scale);
}

}  // namespace weft::detail
