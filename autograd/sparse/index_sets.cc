#include "weft/autograd/sparse/index_sets.h"

#include <algorithm>
#include <iterator>

#include "weft/core/hash.h"

namespace weft::detail {

size_t IndexSets::Hash::operator()(const std::vector<int>& set) const {
  uint64_t hash = 0;
  for (const int index : set) hash = (hash + index + 1) * golden_gamma;
  return mix(hash);
}

SetId IndexSets::named(std::vector<int> set) {
  const auto [entry, is_new] = ids_.try_emplace(std::move(set), static_cast<SetId>(sets_.size()));
  if (is_new) sets_.push_back(&entry->first);
  return entry->second;
}

SetId IndexSets::united(SetId a, SetId b) {
  if (a == b || a == 0 || b == 0) return std::max(a, b);
  std::vector<int> both;
  std::ranges::set_union(*sets_[a], *sets_[b], std::back_inserter(both));
  return named(std::move(both));
}

SetId IndexSets::united(SetIds ids) {
  const auto without_repeats = [](std::vector<int>& list) {
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
  };
  without_repeats(ids);
  if (ids.size() <= 1) return ids.empty() ? 0 : ids[0];
  std::vector<int> all;
  for (const SetId id : ids) all.insert(all.end(), sets_[id]->begin(), sets_[id]->end());
  without_repeats(all);
  return named(std::move(all));
}

SetIds Unions::united(IndexSets& sets) && {
  SetIds ids;
  ids.reserve(parts_.size());
  for (SetIds& parts : parts_) ids.push_back(sets.united(std::move(parts)));
  return ids;
}

}  // namespace weft::detail
