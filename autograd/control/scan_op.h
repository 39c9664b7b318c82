// The ops behind `scan` and `while_loop`, and how to put one together.
#pragma once

#include "weft/autograd/control/loop.h"

namespace weft::detail {

struct Scan : Loop {
  static constexpr auto signature = "scan(inputs...) -> outputs...";

  /// Only a loop of no steps has one.
  Values decompose(const Values& inputs) const;
  /// A scan in the other direction. Each of its steps repeats a forward step from the carried values, which alone are
  /// kept.
  Gradients gradient(const Backward& b) const;
  /// One loop for all members. Those that have finished keep their state until the last has.
  Values batch(const Batch& b) const;
};

/// A loop with a `condition`.
struct While : Scan {
  static constexpr auto signature = "while_loop(inputs...) -> outputs...";
};

/// Collects the inputs of a Scan, in any order, while its body is built.
class ScanBuilder {
 public:
  /// The body's nodes get the line, the scope and the pin that new nodes of `outer` get.
  explicit ScanBuilder(const Graph& outer);

  const Graph& body() const { return body_; }

  /// Each takes a value of the outer graph, and returns what stands for it in the body.
  Value carry(const Value& initial) { return add(carried_, initial, initial.type()); }
  Value slice(const Value& stack);
  Value capture(const Value& value) { return add(captured_, value, value.type()); }

  /// The op whose body gives `results`: the next carried values, and then those to stack.
  Scan op(const Values& results, const Dim& length, bool reverse) const;
  /// Where one of the body's arguments comes among its inputs, once all are added. -1 if it is undefined.
  int64_t position_of(const Value& argument) const;
  /// What to apply it to.
  Values inputs() const;

 private:
  struct Group {
    Values outer, inner;
  };

  Value add(Group& group, const Value& outer, const TensorType& type);
  Values all(Values Group::*side) const;

  Graph body_;
  Group carried_, sliced_, captured_;
};

/// The type without its first axis.
TensorType slice_type(const TensorType& stack);

/// Applies the op, and returns an output for each of its body's.
Values apply_scan(const Scan& scan, const Values& inputs);

/// Whether x is a stack that holds numbers only for the steps that its loop took.
bool is_partial_stack(const Value& x);

/// a + b. Of partial stacks, it adds only the steps that were taken.
Value added_gradients(const Value& a, const Value& b);

}  // namespace weft::detail
