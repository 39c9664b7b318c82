// How `fail` and `require` turn their arguments into text. Not public API.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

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

}  // namespace weft::detail
