#pragma once

#include <memory>
#include <string>

#include "weft/core/graph/parameter.h"
#include "weft/core/graph/value.h"
#include "weft/core/tensor/tensor.h"

namespace weft {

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
  explicit Graph(std::shared_ptr<detail::GraphData> data) : data_(std::move(data)) {}

  std::shared_ptr<detail::GraphData> data_;
};

namespace detail {

struct Origin;

/// Changes what a graph records about new nodes, and changes it back when destroyed.
class OriginGuard {
 public:
  OriginGuard(const OriginGuard&) = delete;
  OriginGuard& operator=(const OriginGuard&) = delete;
  ~OriginGuard();

 protected:
  explicit OriginGuard(const Graph& graph);
  Origin& origin();

 private:
  Graph graph_;
  std::unique_ptr<Origin> saved_;
};

}  // namespace detail

/// While it lives, new nodes and their gradients carry this name in printed graphs, plans, profiles and errors.
/// Scopes nest: "encoder/attention".
class NameScope : detail::OriginGuard {
 public:
  NameScope(const Graph& graph, const std::string& name);
};

/// While it lives, new nodes are pinned to a backend: they and their gradients run there, whatever backend the Program
/// is compiled for, and so do the updates of the parameters that they read. The innermost wins.
class BackendScope : detail::OriginGuard {
 public:
  BackendScope(const Graph& graph, const std::string& backend);
};

/// While it lives, errors in new nodes point at the line that passed `argument`. A layer uses one to blame its caller.
/// The outermost wins.
class CallerScope : detail::OriginGuard {
 public:
  explicit CallerScope(const Located& argument);
  CallerScope(const Graph& graph, Location where);
};

}  // namespace weft
