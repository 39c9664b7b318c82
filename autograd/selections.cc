#include "weft/autograd/selections.h"

#include "weft/ops/rules.h"

namespace weft::detail {

Value Selections::mask_of(Selection selection) const {
  return at(selection).is_inverted ? !at(selection).mask : at(selection).mask;
}

Selection Selections::within(Selection outer, const Value& condition, bool side) {
  const ValueId id = Access::id(condition);
  const bool is_root = outer == Selection::all;
  if (!is_root && known_.contains({at(outer).outer, id.node, id.output, side}) &&
      known_.at({at(outer).outer, id.node, id.output, side}) == outer) {
    return outer;
  }
  const auto [found, is_new] =
      known_.try_emplace({outer, id.node, id.output, side}, static_cast<Selection>(entries_.size() + 1));
  if (is_new) {
    entries_.push_back(
        {outer, id, is_root ? condition : mask_of(outer) && (side ? condition : !condition), is_root && !side});
  }
  return found->second;
}

Selection Selections::merged(Selection a, Selection b) {
  if (a == Selection::all || b == Selection::all) return Selection::all;
  if (a == b || at(b).outer == a) return a;
  if (at(a).outer == b) return b;
  if (at(a).outer == at(b).outer && at(a).condition == at(b).condition) return at(a).outer;
  return within(Selection::all, mask_of(a) || mask_of(b), true);
}

Selection Selections::unbroadcast(Selection selection, const Shape& full, const Shape& shape) {
  if (selection == Selection::all || shape == full) return selection;
  const Shape& own = at(selection).mask.shape();
  const auto fits = [](const Dim& mask, const Dim& size) { return mask == 1 || mask == size; };
  if (own.size() <= shape.size() && std::equal(own.rbegin(), own.rend(), shape.rbegin(), fits)) return selection;
  // A sum of bools tells whether any is true.
  return within(Selection::all, sum_to(broadcast_to(mask_of(selection), full), shape), true);
}

Selection Selections::reshaped(Selection selection, const Shape& from, const Shape& to) {
  if (selection == Selection::all || from == to || at(selection).mask.rank() == 0) return selection;
  return within(Selection::all, reshape(broadcast_to(mask_of(selection), from), to), true);
}

Value Selections::kept(Selection selection, const Value& gradient) const {
  if (selection == Selection::all) return gradient;
  const Entry& entry = at(selection);
  return detail::reshaped(entry.is_inverted ? where(entry.mask, 0, gradient) : where(entry.mask, gradient, 0),
                          gradient.shape());
}

}  // namespace weft::detail
