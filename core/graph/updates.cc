#include "weft/core/graph/updates.h"

#include <algorithm>

#include "weft/core/graph/node.h"

namespace weft {

using detail::at_line;

Value Updates::next(const Parameter& target) const {
  const auto write = std::ranges::find(writes_, target, &Write::target);
  require(write != writes_.end(), "Updates::next: nothing is assigned to \"{}\"", target.name());
  return write->value;
}

Updates& Updates::operator+=(const Updates& more) {
  for (const Write& write : more.writes_) {
    if (const auto earlier = std::ranges::find(writes_, write.target, &Write::target); earlier != writes_.end()) {
      fail("assign: \"{}\" is written twice{}{}", write.target.name(), at_line(earlier->where), at_line(write.where));
    }
  }
  writes_.insert(writes_.end(), more.writes_.begin(), more.writes_.end());
  return *this;
}

Updates assign(const Parameter& target, const Located& value) {
  detail::check_assignable(target, value.type(), value.where);
  Updates updates;
  updates.writes_.push_back({target, value, value.where});
  return updates;
}

void detail::check_assignable(const Parameter& target, const TensorType& type, Location where) {
  if (type.dtype != target.type().dtype || !may_equal(type.shape, target.type().shape)) {
    fail("assign: \"{}\" is {}, not {}{}", target.name(), target.type(), type, at_line(where));
  }
}

}  // namespace weft
