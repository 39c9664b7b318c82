#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "weft/core/graph/value.h"

namespace weft::detail {

/// A T for each value of a graph, `T{}` at first. It costs what is touched, however large the graph is.
/// What belongs to a whole node is kept at its first output, `{node}`.
template <class T>
class ValueMap {
 public:
  T get(ValueId id) const {
    if (id.output > 0) {
      const auto found = later_outputs_.find({id.node, id.output});
      return found != later_outputs_.end() ? found->second : T{};
    }
    const size_t page = id.node / page_size;
    return id.present() && page < pages_.size() && pages_[page] ? (*pages_[page])[id.node % page_size] : T{};
  }

  T& operator[](ValueId id) {
    if (id.output > 0) return later_outputs_[{id.node, id.output}];
    const size_t page = id.node / page_size;
    if (page >= pages_.size()) pages_.resize(page + 1);
    if (!pages_[page]) pages_[page] = std::make_unique<Page>();
    return (*pages_[page])[id.node % page_size];
  }

 private:
  static constexpr int32_t page_size = 1024;
  using Page = std::array<T, page_size>;

  std::vector<std::unique_ptr<Page>> pages_;
  std::map<std::pair<int32_t, int32_t>, T> later_outputs_;
};

}  // namespace weft::detail
