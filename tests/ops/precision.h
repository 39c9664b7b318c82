// Checks of single numbers, to a relative tolerance, on every backend that can run here.
#pragma once

#include <vector>

#include "testing.h"

namespace weft::testing {

/// Collects expectations in one graph, so that a device compiles them at once.
class Expectations {
 public:
  /// An input of the graph that holds these numbers.
  Value input(const std::vector<double>& numbers, DType dtype = f32);
  /// Each element of `value` must be within `tolerance` of its number, relative to that number.
  void add(const Located& value, std::vector<double> numbers, double tolerance = 1e-5);
  void check() const;

  const Graph graph;

 private:
  struct Expected {
    std::vector<double> numbers;
    double tolerance;
    int line;
  };

  Values inputs_, outputs_;
  std::vector<Tensor> point_;
  std::vector<Expected> expected_;
};

/// The derivative of this order of an elementwise y.
Value derivative(Value y, const Value& x, int order = 1);

}  // namespace weft::testing
