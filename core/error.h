#pragma once

#include <concepts>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// The one exception that Weft throws. Its text names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A line of source code. As a default argument it is the caller's line.
struct Location {
  constexpr Location(const char* file = __builtin_FILE(), int line = __builtin_LINE()) noexcept
      : file(file), line(line) {}

  const char* file;  ///< Null where no line of C++ is to blame.
  int line;
};

namespace detail {

std::string substitute(std::string_view pattern, std::initializer_list<std::string> arguments);
std::string shortest_text(double number);

template <class T>
std::string text_of(const T& value) {
  if constexpr (std::convertible_to<T, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (std::same_as<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::integral<T>) {
    return std::to_string(value);
  } else if constexpr (std::floating_point<T>) {
    return shortest_text(value);
  } else if constexpr (requires { value.begin(); }) {
    std::string text;
    for (const auto& item : value) text += (text.empty() ? "" : ", ") + text_of(item);
    return "[" + text + "]";
  } else {
    return to_string(value);
  }
}

/// Puts each argument in place of a `{}`.
template <class... Args>
std::string message(std::string_view pattern, const Args&... args) {
  return substitute(pattern, {text_of(args)...});
}

std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");

}  // namespace detail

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
