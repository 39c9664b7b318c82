#pragma once

#include "weft/autograd/gradcheck/subject.h"

namespace weft::detail {

/// Compares `subject` on the chosen backend with `wide`, its twin in float64, on `cpu`. If the outputs are gradients,
/// `inputs` names the input that each belongs to.
GradcheckResult compare_with_reference(const Subject& subject, const Subject& wide,
                                       const std::vector<std::string>& inputs, const GradcheckOptions& options);

}  // namespace weft::detail
