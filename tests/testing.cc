#include "testing.h"

#include <algorithm>
#include <cmath>

#include "weft/core/kernel/kernel_table.h"

namespace weft::testing {

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

void check_mentions(const std::string& text, const std::vector<std::string>& parts, Location where) {
  for (const std::string& part : parts) {
    INFO("at ", std::string(where.file), ":", where.line, ", looking for \"", part, "\" in: ", text);
    CHECK(text.find(part) != std::string::npos);
  }
}

void check_close(const Tensor& got, const Tensor& expected, double tolerance, Location where) {
  INFO("at ", std::string(where.file), ":", where.line);
  REQUIRE(to_string(got.type()) == to_string(expected.type()));
  const auto a = got.to_vector<std::complex<double>>(), b = expected.to_vector<std::complex<double>>();
  double scale = 1;
  for (const auto value : b) scale = std::isfinite(std::abs(value)) ? std::max(scale, std::abs(value)) : scale;
  const auto is_close = [&](std::complex<double> x, std::complex<double> y) {
    return x == y || std::abs(x - y) <= tolerance * scale || (std::isnan(std::abs(x)) && std::isnan(std::abs(y)));
  };
  const int64_t first_different = std::ranges::mismatch(a, b, is_close).in1 - a.begin();
  INFO((first_different == got.count()
            ? ""
            : detail::message("{} is not {}", got.at(first_different), expected.at(first_different))));
  CHECK(first_different == got.count());
}

bool has_backend(const std::string& backend) {
  const bool found = detail::KernelTable::of(default_kernels()).backends.contains(backend);
  if (!found) MESSAGE("skipped: this build has no backend ", backend);
  return found;
}

int64_t count_kernels(const PlanSummary& plan, const std::string& name) {
  return std::ranges::count(plan.kernels, name, &KernelKey::name);
}

}  // namespace weft::testing
