#pragma once

#include "weft/autograd/gradcheck/subject.h"

namespace weft::detail {

/// Compares `derivative`, which is that of the widened `subject` in `mode`, with finite differences on `cpu`.
/// A wrong gradient is reported in preference to a kink.
GradcheckResult compare_with_differences(const Subject& subject, const Subject& derivative, AutodiffMode mode,
                                         const GradcheckOptions& options);

}  // namespace weft::detail
