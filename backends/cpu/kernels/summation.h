// Long sums that keep their digits.
#pragma once

#include "weft/backends/loops/arithmetic.h"

namespace weft::detail::cpu {

/// So many float32 terms can be added up plainly, and the sum is still right to about 4e-7.
inline constexpr int64_t short_sum = 16;

/// A step of Kahan's summation. `excess[at]` starts at 0, and keeps what rounding has added to `totals[at]`, for the
/// next term to make up for. `excess` is null for a short sum.
template <class T>
void add_to(T* totals, T* excess, int64_t at, T term) {
  const T before = totals[at];
  if (excess == nullptr) return void(totals[at] = Add()(before, term));
  if constexpr (!std::integral<T>) {
    term -= excess[at];
    totals[at] = before + term;
    const T surplus = totals[at] - before - term;
    excess[at] = surplus * T(0) == T(0) ? surplus : T(0);  // An infinite total must not become NaN.
  }
}

/// What a running total of T is kept in.
template <class T>
using Wide = std::conditional_t<std::same_as<T, float>, double,
                                std::conditional_t<std::same_as<T, std::complex<float>>, std::complex<double>, T>>;

}  // namespace weft::detail::cpu
