#include "weft/core/graph/updates.h"

#include "weft/core/graph/node.h"

namespace weft {

using detail::Access;
using detail::at_line;

Value Updates::next(const Parameter& target) const {
  const auto place = places_.find(&Access::state(target));
  require(place != places_.end(), "Updates::next: nothing is assigned to \"{}\"", target.name());
  return writes_[place->second].value;
}

Updates& Updates::operator+=(const Updates& more) {
  for (const Write& write : more.writes_) {
    if (const auto earlier = places_.find(&Access::state(write.target)); earlier != places_.end()) {
      fail("assign: \"{}\" is written twice{}{}", write.target.name(), at_line(writes_[earlier->second].where),
           at_line(write.where));
    }
  }
  for (const Write& write : more.writes_) {
    places_.emplace(&Access::state(write.target), writes_.size());
    writes_.push_back(write);
  }
  return *this;
}

Updates assign(const Parameter& target, const Located& value) {
  detail::check_assignable(target, value.type(), value.where);
  Updates updates;
  updates.writes_.push_back({target, value, value.where});
  updates.places_.emplace(&Access::state(target), 0);
  return updates;
}

void detail::check_assignable(const Parameter& target, const TensorType& type, Location where) {
  require(types_may_equal(type, target.type()), "assign: \"{}\" is {}, not {}{}", target.name(), target.type(), type,
          at_line(where));
}

}  // namespace weft
