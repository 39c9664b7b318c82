#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "weft/core/tensor/tensor.h"

namespace weft {
namespace detail {

struct Function;

/// An attribute of enum type, with the name of each enumerator.
struct Choice {
  uint8_t* index;
  std::span<const std::string_view> names;
};

struct Field {
  std::string_view name;
  std::variant<bool*, int64_t*, double*, Scalar*, Dim*, DType*, std::string*, Sizes*, Shape*, std::optional<Axes>*,
               std::optional<double>*, Tensor*, std::shared_ptr<const Function>*, Choice>
      target;
  bool required;
};

}  // namespace detail

/// Collects an op's attributes. From this one list follow their printing, comparison and reading, and the
/// replacement of named sizes with real ones.
///
/// An attribute is a bool, int64_t, double, Scalar, Dim, DType, std::string, Sizes, Shape, Tensor, an optional Axes or
/// double, or a one-byte enum with a function `names_of(Enum)` that lists its enumerators.
class Fields {
 public:
  /// Lists an attribute that has a default.
  template <class T>
  void operator()(std::string_view name, T& attribute) {
    if constexpr (std::is_enum_v<T> && !std::is_same_v<T, DType>) {
      static_assert(sizeof(T) == 1);
      add({name, detail::Choice{reinterpret_cast<uint8_t*>(&attribute), names_of(attribute)}, false});
    } else {
      add({name, &attribute, false});
    }
  }

  /// Lists an attribute that a serialized node must give.
  template <class T>
  void required(std::string_view name, T& attribute) {
    (*this)(name, attribute);
    list_.back().required = true;
  }

 private:
  friend class Op;

  void add(const detail::Field& field);

  std::vector<detail::Field> list_;
};

}  // namespace weft
