#pragma once

#include <stdexcept>
#include <string_view>

#include "weft/core/message.h"

namespace weft {

/// What Weft throws. Its text names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The numbers of one run allow no result, though the program is sound: a matrix is singular or not positive definite,
/// a loop or a solver does not converge, or `trap_non_finite` has met a NaN. A line search can try another point.
class NumericalError : public Error {
 public:
  using Error::Error;
};

/// A line of source code. As a default argument it is the caller's line.
struct Location {
  constexpr Location(const char* file = __builtin_FILE(), int line = __builtin_LINE()) noexcept
      : file(file), line(line) {}

  const char* file;  ///< Null where no line of C++ is to blame.
  int line;
};

/// Throws an Error. Each `{}` stands for the next argument: text, a number, a list, or anything with a `to_string`.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view pattern, const Args&... args) {
  throw Error(detail::message(pattern, args...));
}

/// Calls `fail` unless the condition holds.
template <class... Args>
void require(bool condition, std::string_view pattern, const Args&... args) {
  if (!condition) fail(pattern, args...);
}

}  // namespace weft
