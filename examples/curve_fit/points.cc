#include "points.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <optional>
#include <sstream>

#include <weft/weft.h>

namespace example {
namespace {

using weft::require;
using Fields = std::vector<std::string>;

std::string trimmed(const std::string& text) {
  constexpr auto padding = " \t\r\"";
  const size_t first = text.find_first_not_of(padding);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(padding) + 1 - first);
}

Fields fields_of(std::string line) {
  line = trimmed(line.substr(0, line.find('#')));
  const auto has = [&](char mark) { return line.find(mark) != std::string::npos; };
  const char separator = has(';') ? ';' : has('\t') ? '\t' : has(',') ? ',' : ' ';
  if (separator == ';') std::ranges::replace(line, ',', '.');
  Fields fields;
  std::istringstream stream(line);
  for (std::string field; std::getline(stream, field, separator);) {
    if (!field.empty() || (separator != ' ' && separator != '\t')) fields.push_back(trimmed(field));
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

std::optional<double> number_in(const std::string& field) {
  double number = 0;
  const char* end = field.data() + field.size();
  const auto [stop, error] = std::from_chars(field.data() + (field.starts_with('+') ? 1 : 0), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

struct Columns {
  size_t count = 2, x = 0, y = 1;
};

std::optional<Columns> columns_named_in(const Fields& header) {
  const auto place = [&](const char* lower, const char* upper) -> size_t {
    return std::ranges::find_if(header, [&](const std::string& name) { return name == lower || name == upper; }) -
           header.begin();
  };
  const Columns columns{header.size(), place("x", "X"), place("y", "Y")};
  return columns.x < columns.count && columns.y < columns.count ? std::optional(columns) : std::nullopt;
}

/// Whether a line above the first point is meant as a point too, though it may be damaged. A title may hold numbers.
bool is_point(const Fields& fields, const Columns& columns) {
  const auto is_number = [](const std::string& field) { return number_in(field).has_value(); };
  return (fields.size() == columns.count && is_number(fields[columns.x])) ||
         2 * std::ranges::count_if(fields, is_number) > std::ssize(fields);
}

}  // namespace

Points read_points(const std::string& path) {
  std::ifstream file(path);
  require(file.is_open(), "cannot open {}", path);
  Points points;
  Columns columns;
  std::string line;
  for (int64_t number = 1; std::getline(file, line); ++number) {
    if (const std::string_view byte_order_mark = "\xEF\xBB\xBF"; line.starts_with(byte_order_mark)) {
      line.erase(0, byte_order_mark.size());
    }
    const Fields fields = fields_of(line);
    if (fields.empty()) continue;
    if (points.x.empty() && !is_point(fields, columns)) {
      columns = columns_named_in(fields).value_or(columns);
      continue;
    }
    require(fields.size() == columns.count, "{}:{}: expected {} columns, but found {}", path, number, columns.count,
            fields.size());
    const auto value = [&](size_t column) {
      const double found = number_in(fields[column]).value_or(NAN);
      require(std::isfinite(found), "{}:{}: \"{}\" is not a finite number", path, number, fields[column]);
      return found;
    };
    points.x.push_back(value(columns.x));
    points.y.push_back(value(columns.y));
  }
  require(!file.bad(), "cannot read {}", path);
  require(!points.x.empty(), "{} has no rows of numbers; it must be UTF-8 text with a column of x and one of y", path);
  return points;
}

}  // namespace example
