#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace weft::detail {

/// Names a set. 0 is the empty one.
using SetId = int32_t;
using SetIds = std::vector<SetId>;

/// Sets of indices, each kept once, so that moving or broadcasting one costs a number.
class IndexSets {
 public:
  IndexSets() { named({}); }

  SetId single(int index) { return named({index}); }
  SetId united(SetId a, SetId b);
  SetId united(SetIds ids);

  /// In ascending order.
  const std::vector<int>& operator[](SetId id) const { return *sets_[id]; }

 private:
  struct Hash {
    size_t operator()(const std::vector<int>& set) const;
  };

  SetId named(std::vector<int> set);

  std::unordered_map<std::vector<int>, SetId, Hash> ids_;
  std::vector<const std::vector<int>*> sets_;
};

/// Gathers the sets that go into each element of a result, to unite each element's at once.
class Unions {
 public:
  explicit Unions(int64_t count) : parts_(count) {}

  void add(int64_t element, SetId set) {
    SetIds& parts = parts_[element];
    if (set != 0 && (parts.empty() || parts.back() != set)) parts.push_back(set);
  }

  SetIds united(IndexSets& sets) &&;

 private:
  std::vector<SetIds> parts_;
};

}  // namespace weft::detail
