// What all tests share.
#pragma once

#include <functional>

#include <doctest/doctest.h>

#include <weft/weft.h>

namespace weft::testing {

/// The text of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

/// Checks that `text` holds each of `parts`.
void check_mentions(const std::string& text, const std::vector<std::string>& parts, Location where = {});

/// Checks the types, and that elements differ by at most `tolerance` times the largest expected magnitude or 1.
void check_close(const Tensor& got, const Tensor& expected, double tolerance = 1e-5, Location where = {});

/// Whether this build has the backend. If not, the log says that the test was skipped.
bool has_backend(const std::string& backend);

/// How many of the plan's instructions have a kernel of this name.
int64_t count_kernels(const PlanSummary& plan, const std::string& name);

inline Tensor doubles(const std::vector<double>& numbers) { return Tensor::from(numbers); }

inline Tensor doubles(const std::vector<double>& numbers, const Sizes& sizes) { return Tensor::from(numbers, sizes); }

}  // namespace weft::testing
