#include "weft/io/c/source.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <sstream>

#include "weft/core/tensor/visit_dtype.h"

namespace weft::detail::c {

void Source::add(const std::string& lines) {
  std::istringstream stream(lines);
  for (std::string line; std::getline(stream, line);) {
    line.erase(0, line.find_first_not_of(' '));
    text_ += std::string(2 * static_cast<size_t>(depth_ - (line.starts_with('}') ? 1 : 0)), ' ') + line + '\n';
    depth_ += static_cast<int>(std::ranges::count(line, '{') - std::ranges::count(line, '}'));
  }
}

int Source::open_loops(const Sizes& sizes, const Axes& axes) {
  int count = 0;
  for (const int64_t axis : axes) {
    if (sizes[axis] == 1) continue;
    line("for (long i{0} = 0; i{0} < {1}; ++i{0}) {{", axis, sizes[axis]);
    ++count;
  }
  return count;
}

void Source::close(int blocks) {
  for (; blocks > 0; --blocks) add("}");
}

std::string index_text(const Strides& strides, int64_t offset) {
  std::vector<std::string> parts;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0)
      parts.push_back(strides[axis] == 1 ? message("i{}", axis) : message("{} * i{}", strides[axis], axis));
  }
  if (offset != 0 || parts.empty()) parts.push_back(std::to_string(offset));
  return join(parts, " + ");
}

std::string number_text(DType dtype, const std::byte* element) {
  return visit_dtype(dtype, [&]<class T>(T number) -> std::string {
    std::memcpy(&number, element, sizeof(T));
    if constexpr (std::floating_point<T>) {
      if (!std::isfinite(number)) return std::isnan(number) ? "NAN" : number > 0 ? "INFINITY" : "-INFINITY";
      std::array<char, 32> digits{};
      const std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
      return text + (text.find_first_of(".e") == std::string::npos ? ".0" : "") + (dtype == f32 ? "f" : "");
    } else if constexpr (std::integral<T>) {
      return std::cmp_equal(+number, INT64_MIN) ? "INT64_MIN" : std::to_string(number);
    } else {
      fail("C99 export has no {}", dtype);
    }
  });
}

std::string list_text(DType dtype, std::span<const std::byte> bytes) {
  constexpr size_t width = 100;
  std::string text = "{";
  for (size_t at = 0, line_start = 0; at < bytes.size(); at += size_of(dtype)) {
    const bool breaks = text.size() - line_start > width;
    if (breaks) line_start = text.size();
    text += (at == 0 ? "" : breaks ? ",\n    " : ", ") + number_text(dtype, &bytes[at]);
  }
  return text + (bytes.empty() ? "0}" : "}");
}

std::string in_precision(const std::string& text, DType dtype) {
  if (dtype != f32) return text;
  // Of the functions that such text calls, libm's are those without an underscore.
  std::string result;
  size_t name = 0;
  for (const char letter : text) {
    if (letter == '(' && name < result.size() && result.find('_', name) == std::string::npos) result += 'f';
    result += letter;
    const bool is_in_name = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
    if (!is_in_name) name = result.size();
  }
  return result;
}

}  // namespace weft::detail::c
