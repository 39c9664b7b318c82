#pragma once

#include <span>
#include <string>
#include <vector>

#include "weft/autograd/gradcheck/gradcheck.h"
#include "weft/core/graph/function.h"

namespace weft::detail {

using Tensors = std::vector<Tensor>;
using Verdict = GradcheckResult::Verdict;

/// What gradcheck examines: a function without parameters or effects, at one point.
struct Subject {
  Function function;
  Tensors point;
  std::vector<size_t> varied;  ///< The positions of the inputs that it is differentiated by.
  std::vector<std::string> input_names, output_names;

  /// The same in float64 and complex128.
  Subject widened() const;
  /// The subject that computes this one's derivative. It has further inputs, after those of this one: a seed for each
  /// output, or a tangent for each varied input. `results` have the sizes of this one's outputs.
  Subject derivative(AutodiffMode mode, const Tensors& results, uint64_t seed) const;
  Program compiled(const std::string& backend, const GradcheckOptions& options) const;
};

/// One op of a subject, alone, at the values that it meets there.
struct Part {
  Subject subject;  ///< Its outputs are those of the op that are used.
  Tensors results;  ///< What they were in the whole.
  Node node;
  bool has_constant_input;  ///< Whether a varied input is declared to have a zero gradient.
};

/// Runs the subject, and returns each op that it needs, in order. A loop comes after the ops of some of its steps.
std::vector<Part> parts_of(const Subject& whole, const std::string& backend, const GradcheckOptions& options);

/// Names the part's op in the result, with its scope and line.
void blame(const Part& part, GradcheckResult& result);

/// Compares `derivative`, which is that of the widened `subject` in `mode`, with finite differences on `cpu`.
/// A wrong gradient is reported in preference to a kink.
GradcheckResult compare_with_differences(const Subject& subject, const Subject& derivative, AutodiffMode mode,
                                         const GradcheckOptions& options);

/// Compares `subject` on the chosen backend with `wide`, its twin in float64, on `cpu`. If the outputs are gradients,
/// `inputs` names the input that each belongs to.
GradcheckResult compare_with_reference(const Subject& subject, const Subject& wide,
                                       const std::vector<std::string>& inputs, const GradcheckOptions& options);

/// The numbers of a float64 or complex128 tensor. The two parts of a complex number follow each other.
std::span<double> reals_of(Tensor& tensor);
std::span<const double> reals_of(const Tensor& tensor);
/// The largest finite magnitude, or 0.
double largest(std::span<const double> numbers);

/// Names one of `reals_of(tensor)`: "x[1, 0]", or "imag(x[1, 0])".
std::string place_text(const std::string& name, const Tensor& tensor, int64_t place);
/// The position of the element that one of `reals_of(tensor)` belongs to.
inline int64_t element_at(const Tensor& tensor, int64_t place) {
  return is_complex(tensor.dtype()) ? place / 2 : place;
}

}  // namespace weft::detail
