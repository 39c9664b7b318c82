#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace weft {
namespace detail {
struct DimTerms;
struct DimAlgebra;
}  // namespace detail

/// The size of an axis: a constant, a name whose value arrives with a Program's inputs, or an expression of Dims.
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T constant) : constant_(static_cast<int64_t>(constant)) {}
  Dim(const char* name) : Dim(std::string(name)) {}
  Dim(const std::string& name);

  /// Whether the size is known already.
  bool is_constant() const { return terms_ == nullptr; }
  /// The size of a constant Dim. Any other throws.
  int64_t value() const;

  /// False only if the two can never be equal. An op's inference runs again with real sizes, which settles the rest.
  bool may_equal(const Dim& other) const;
  /// False only if this can never be at least `other`.
  bool may_reach(const Dim& other) const;
  /// False only if this can never be a multiple of `divisor`.
  bool divisible_by(const Dim& divisor) const;

  /// Whether the two are the same expression, and so equal for all sizes.
  friend bool operator==(const Dim& a, const Dim& b);

 private:
  friend struct detail::DimAlgebra;

  int64_t constant_ = 0;
  std::shared_ptr<const detail::DimTerms> terms_;
};

/// Arithmetic on sizes. Division rounds down, and overflow throws.
Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
Dim operator/(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);

/// The expression as text: "2*batch + 1".
std::string to_string(const Dim& dim);

}  // namespace weft
