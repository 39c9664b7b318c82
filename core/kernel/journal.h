#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace weft::detail {

/// What a run has overwritten in parameters before it is sure to succeed.
class Journal {
 public:
  /// No byte may be saved twice in a run.
  void save(std::span<std::byte> place) {
    places_.push_back(place);
    saved_.insert(saved_.end(), place.begin(), place.end());
  }

  void restore() const {
    const std::byte* next = saved_.data();
    for (const std::span<std::byte> place : places_) {
      std::copy_n(next, place.size(), place.data());
      next += place.size();
    }
  }

  void clear() {
    places_.clear();
    saved_.clear();
  }

 private:
  std::vector<std::span<std::byte>> places_;
  std::vector<std::byte> saved_;
};

}  // namespace weft::detail
