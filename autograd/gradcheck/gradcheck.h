// A numeric check of derivatives. In float64 on `cpu` they are compared with finite differences, and in the graph's
// own dtypes on the chosen backend they are compared with those. It changes no parameter and no Rng.
#pragma once

#include <iosfwd>
#include <optional>
#include <string>

#include "weft/autograd/graph_function.h"
#include "weft/autograd/jacobian.h"
#include "weft/backends/compile.h"

namespace weft {

struct GradcheckOptions {
  /// The highest order of derivative that is checked.
  int order = 1;
  /// The one mode to check. By default, both.
  std::optional<AutodiffMode> mode{};
  /// Parameters whose gradients are checked too, at their present values. Any others are held fixed.
  Parameters parameters{};
  std::string backend = Backend::automatic;
  /// The relative error allowed against finite differences.
  double tolerance = 1e-6;
  /// The error that is allowed in any case, because a derivative of 0 comes out as rounding noise.
  double absolute_tolerance = 1e-10;
  /// The error allowed against float64 on `cpu`, relative to an output's largest element. By default it follows the
  /// graph's narrowest dtype: 1e-9 for f64, 1e-4 for f32, 1e-2 for f16 and 5e-2 for bf16.
  std::optional<double> backend_tolerance{};
  /// Chooses the random projections.
  uint64_t seed = 0;
  /// By default, `default_kernels()`.
  std::optional<KernelRegistry> kernels{};
};

/// What `gradcheck` found. It is true if the check passed, and prints as a report.
struct [[nodiscard]] GradcheckResult {
  enum class Verdict : uint8_t {
    passed,
    wrong_gradient,  ///< A derivative differs from finite differences.
    wrong_kernel,    ///< An op gives another result than it does in float64 on `cpu`.
    imprecise,       ///< Each op is right alone, but the whole graph strays from float64 on `cpu`.
    kink,            ///< There is no derivative at this point: the slopes on its two sides differ.
    not_finite,      ///< The function is NaN or infinite at this point.
    no_gradient,     ///< The derivative cannot be built or run: a rule is missing, or gives a wrong shape.
  };

  Verdict verdict = Verdict::passed;
  int order = 0;  ///< The order of the derivative that failed. 0 is the function itself.
  AutodiffMode mode = AutodiffMode::reverse;
  std::string op{};       ///< The name of the first op that fails when it is checked alone, if one does.
  std::string input{};    ///< The input whose derivative failed, if it is one input's.
  int64_t element = -1;   ///< The row-major position in that input.
  double actual = 0;      ///< The number that failed. Of a complex number, it is the part that the report names.
  double expected = 0;    ///< What it should have been.
  std::string details{};  ///< The lines of the report that describe all this.

  explicit operator bool() const { return verdict == Verdict::passed; }
};

/// The report.
std::string to_string(const GradcheckResult& result);
std::ostream& operator<<(std::ostream& out, const GradcheckResult& result);

/// Checks the derivatives of `function` by each of its float and complex arguments, at the given point.
GradcheckResult gradcheck(const GraphFunction& function, const std::vector<Tensor>& point,
                          const GradcheckOptions& options = {});

/// The same for a part of a graph, given as it is to `compile`. `point` has a tensor for each input.
GradcheckResult gradcheck(const Values& inputs, const Values& outputs, const std::vector<Tensor>& point,
                          const GradcheckOptions& options = {});

}  // namespace weft
