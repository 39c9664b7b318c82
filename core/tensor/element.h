// The C++ type behind each dtype. It brings in Eigen for the 16-bit floats, so few files include it.
#pragma once

#include <Eigen/Core>

#include "weft/core/tensor/scalar.h"
#include "weft/core/tensor/visit_dtype.h"

namespace weft::detail {

template <class T>
concept HalfElement = std::same_as<T, Eigen::half> || std::same_as<T, Eigen::bfloat16>;

/// Like `visit_dtype`, with the 16-bit floats too.
template <class Visitor>
decltype(auto) visit_element(DType dtype, Visitor&& visitor) {
  if (dtype == f16) return visitor(Eigen::half{});
  if (dtype == bf16) return visitor(Eigen::bfloat16{});
  return visit_dtype(dtype, visitor);
}

/// What `cast` does to one element.
template <class To, class From>
To convert(From x) {
  if constexpr (HalfElement<From>) {
    return convert<To>(static_cast<float>(x));
  } else if constexpr (HalfElement<To>) {
    return To(convert<float>(x));
  } else if constexpr (std::same_as<To, bool>) {
    return x != From{};
  } else if constexpr (ComplexElement<From> && !ComplexElement<To>) {
    return convert<To>(x.real());
  } else if constexpr (ComplexElement<To> && !ComplexElement<From>) {
    return To(static_cast<typename To::value_type>(x));
  } else if constexpr (std::integral<To> && std::floating_point<From>) {
    return static_cast<To>(Scalar::truncated(x));
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace weft::detail
