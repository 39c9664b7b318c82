#pragma once

#include <memory>
#include <string>

#include "weft/core/graph/parameter.h"
#include "weft/core/graph/value.h"

namespace weft {

namespace detail {
class NodeScope;
}

/// A dataflow graph, which grows as ops are applied to its Values. Copies of a Graph are the same graph.
/// One thread at a time may add to it.
class Graph {
 public:
  /// A new, empty graph.
  Graph();

  /// A value that each run of a Program is given. Each named size in `shape` is read from the tensor that is passed.
  Value input(const std::string& name, DType dtype, const Shape& shape, Location where = {}) const;
  /// A copy of `tensor`, fixed for good.
  Value constant(const Tensor& tensor, Location where = {}) const;
  /// The value that `parameter` holds when a run starts.
  Value read(const Parameter& parameter, Location where = {}) const;

 private:
  friend struct detail::Access;
  friend class detail::NodeScope;
  explicit Graph(std::shared_ptr<detail::GraphData> data) : data_(std::move(data)) {}

  std::shared_ptr<detail::GraphData> data_;
};

/// What the scopes below have in common: each has a say in the nodes that are added to a graph while it lives.
/// Scopes nest, and may end in any order.
class Scope {
 public:
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 protected:
  explicit Scope(std::unique_ptr<detail::NodeScope> scope);

 private:
  std::unique_ptr<detail::NodeScope> scope_;
};

/// While it lives, new nodes and their gradients carry this name in printed graphs, plans, profiles and errors.
/// Scopes nest: "encoder/attention".
class NameScope : Scope {
 public:
  NameScope(const Graph& graph, const std::string& name);
};

/// While it lives, new nodes are pinned to a backend: they and their gradients run there, whatever backend the Program
/// is compiled for, and so do the updates of the parameters that they read. The innermost wins.
class BackendScope : Scope {
 public:
  BackendScope(const Graph& graph, const std::string& backend);
};

/// While it lives, errors in new nodes point at the line that passed `argument`. A layer uses one to blame its caller.
/// The outermost wins.
class CallerScope : Scope {
 public:
  explicit CallerScope(const Located& argument);
  CallerScope(const Graph& graph, Location where);
};

/// While it lives, each read of one of `parameters` gives the value at the same place of `values`, which must have its
/// type. The innermost wins.
class WeightScope : Scope {
 public:
  WeightScope(const Parameters& parameters, const Values& values, Location where = {});
};

/// What `call()` returns when it runs under a WeightScope: any module, called with other weights.
template <class Call>
auto with_weights(const Parameters& parameters, const Values& values, const Call& call, Location where = {}) {
  const WeightScope scope(parameters, values, where);
  return call();
}

}  // namespace weft
