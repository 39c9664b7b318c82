#include "precision.h"

#include <cmath>

#include "weft/core/kernel/kernel_table.h"

namespace weft::testing {

Value Expectations::input(const std::vector<double>& numbers, DType dtype) {
  const Tensor& tensor = point_.emplace_back(Tensor::from(numbers).to(dtype));
  return inputs_.emplace_back(graph.input("x" + std::to_string(point_.size()), dtype, tensor.type().shape));
}

void Expectations::add(const Located& value, std::vector<double> numbers, double tolerance) {
  outputs_.push_back(value);
  expected_.push_back({std::move(numbers), tolerance, static_cast<int>(value.where.line)});
}

void Expectations::check() const {
  for (const auto& entry : detail::KernelTable::of(default_kernels()).backends) {
    const detail::BackendDef& backend = entry.second;
    if (backend.describe_devices != nullptr && backend.describe_devices().empty()) {
      MESSAGE("skipped: there is no device for the backend ", backend.name);
      continue;
    }
    const std::vector<Tensor> results = compile(inputs_, outputs_, {.backend = backend.name})(point_);
    for (size_t k = 0; k < results.size(); ++k) {
      const std::vector<double> got = results[k].to_vector<double>();
      const Expected& expected = expected_[k];
      REQUIRE(got.size() == expected.numbers.size());
      for (size_t i = 0; i < got.size(); ++i) {
        const double a = got[i], b = expected.numbers[i];
        INFO(detail::message("line {} on {}: element {} is {}, not {}", expected.line, backend.name, i, a, b));
        CHECK((std::isfinite(b) ? std::abs(a - b) <= expected.tolerance * std::abs(b)
                                : a == b || (std::isnan(a) && std::isnan(b))));
      }
    }
  }
}

Value derivative(Value y, const Value& x, int order) {
  for (int k = 0; k < order; ++k) y = grad(y, x);
  return y;
}

}  // namespace weft::testing
