// The tests of this folder try one device: xpu, or the backend that WEFT_TEST_DEVICE names.
#pragma once

#include "testing.h"

namespace weft::testing {

std::string tested_device();

/// Whether the backend can run on this machine. If not, the log says that the test was skipped.
bool has_device(const std::string& backend = tested_device());

/// Checks that `function` gives the same on the device, with no fallback, as on the cpu. It runs three times: cuda then
/// has launched, recorded and replayed.
void check_as_on_cpu(const std::function<Values(const Values&)>& function, const std::vector<Tensor>& tensors,
                     double tolerance = 1e-5, Location where = {});

}  // namespace weft::testing
