#include "number.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace example {
namespace {

constexpr auto digits = "0123456789";

void replace_all(std::string& text, std::string_view old_text, std::string_view new_text) {
  for (size_t at = 0; (at = text.find(old_text, at)) != std::string::npos; at += new_text.size()) {
    text.replace(at, old_text.size(), new_text);
  }
}

/// Removes the marks between groups of three digits. One that stands elsewhere stays, and spoils the number.
void ungroup(std::string& text, char mark) {
  const size_t start = text.starts_with('-') ? 1 : 0;
  size_t end = text.find_first_not_of(digits, start);
  if (end == start || end > start + 3 || text[start] == '0') return;
  for (; end < text.size() && text[end] == mark; end += 3) {
    if (std::min(text.find_first_not_of(digits, end + 1), text.size()) != end + 4) return;
    text.erase(end, 1);
  }
}

}  // namespace

std::optional<double> number_in(std::string text, char decimal_mark) {
  const char other_mark = decimal_mark == '.' ? ',' : '.';
  replace_all(text, "\u2212", "-");
  for (const char* gap : {"\u00A0", "\u202F", "\u2019", "'"}) replace_all(text, gap, " ");
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  ungroup(text, text.find(' ') != std::string::npos ? ' ' : other_mark);
  if (text.find(other_mark) != std::string::npos) return std::nullopt;
  std::ranges::replace(text, decimal_mark, '.');

  double number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_whole = error == std::errc() && stop == text.data() + text.size();
  return is_whole && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

bool looks_like_number(const std::string& text) {
  const size_t first = text.find_first_of(digits), last = text.find_last_of(digits);
  if (first == std::string::npos) return false;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto is_exponent = [&](size_t place) {
      return place > first && place < last && std::string_view("eEdD").find(text[place]) != std::string::npos;
    };
    if (std::isalpha(static_cast<unsigned char>(text[at])) != 0 && !is_exponent(at)) return false;
    const bool parts_a_date = text[at] == '-' || text[at] == '/' || text[at] == ':';
    if (parts_a_date && at > first && at < last && !is_exponent(at - 1)) return false;
  }
  return true;
}

}  // namespace example
