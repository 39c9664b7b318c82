#pragma once

#include <map>

#include <weft/weft.h>

#include "weft/io/json.h"

namespace weft::tool {

/// Builds the nodes that a request to `weft eval` lists, or one of its bodies, and knows their values by name.
class RequestNodes {
 public:
  using Json = detail::Json;

  explicit RequestNodes(Graph graph, const RequestNodes* outer = nullptr) : graph_(std::move(graph)), outer_(outer) {}

  void define(const std::string& name, const Value& value);
  void add(const Json& nodes);
  /// Null stands for an absent input.
  Values named(const Json& names) const;

 private:
  Value find(const Json& name) const;
  Values results_of(const std::string& op, const Json& node) const;
  Values differentiate(const std::string& op, const Json& node) const;
  Values with_bodies(const std::string& op, const Json& node) const;
  Values call(const Json& body, const Values& arguments) const;

  Graph graph_;
  const RequestNodes* outer_;
  std::map<std::string, Value> values_;
};

}  // namespace weft::tool
