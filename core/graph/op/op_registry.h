#pragma once

#include <map>
#include <string>

#include "weft/core/graph/op/op.h"

namespace weft::detail {

/// Ops by name, each with its default attributes.
class OpRegistry {
 public:
  void add(const Op& op) { require(ops_.emplace(op.name(), op).second, "the op {} is registered twice", op.name()); }

  template <class... Ops>
  void add() {
    (add(Ops{}), ...);
  }

  const Op& operator[](std::string_view name) const {
    const auto found = ops_.find(name);
    require(found != ops_.end(), "{}: there is no such op", name);
    return found->second;
  }

  const std::map<std::string, Op, std::less<>>& all() const { return ops_; }

 private:
  std::map<std::string, Op, std::less<>> ops_;
};

}  // namespace weft::detail
