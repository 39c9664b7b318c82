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

/// A spreadsheet's errors, such as #N/A and #DIV/0!, look like comments but stand for numbers.
std::string without_comment(const std::string& line) {
  const size_t start = line.find('#');
  if (start == std::string::npos) return line;
  const std::string word = line.substr(start, line.find_first_of(" \t,;\"", start) - start);
  return word == "#N/A" || word.ends_with('!') || word.ends_with('?') ? line : line.substr(0, start);
}

Fields fields_of(std::string line) {
  line = trimmed(without_comment(line));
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

struct Row {
  int64_t line;
  Fields fields;

  int64_t numbers() const {
    return std::ranges::count_if(fields, [](const std::string& field) { return number_in(field).has_value(); });
  }
};

/// Lines may end in LF, CR or both.
std::vector<Row> rows_in(const std::string& path) {
  std::ifstream file(path);
  require(file.is_open(), "cannot open {}", path);
  std::vector<Row> rows;
  int64_t count = 0;
  for (std::string text; std::getline(file, text);) {
    if (const std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark)) text.erase(0, mark.size());
    std::istringstream lines(text.ends_with('\r') ? text : text + '\r');
    for (std::string line; std::getline(lines, line, '\r');) {
      Row row{++count, fields_of(line)};
      if (!row.fields.empty()) rows.push_back(std::move(row));
    }
  }
  require(!file.bad(), "cannot read {}", path);
  return rows;
}

/// Removes the titles and the header, and returns the columns that they name.
Columns drop_heading(std::vector<Row>& rows) {
  Columns columns;
  const auto is_point = [&](const Row& row) {
    return row.numbers() >= 2 && (row.fields.size() == columns.count || row.numbers() == std::ssize(row.fields));
  };
  auto first = rows.begin();
  for (; first != rows.end() && !is_point(*first); ++first) columns = columns_named_in(first->fields).value_or(columns);
  // A title may hold numbers, but a short row with one, right above the points, is a damaged point.
  while (first != rows.begin() && first[-1].numbers() > 0 && first[-1].fields.size() <= columns.count) --first;
  rows.erase(rows.begin(), first);
  return columns;
}

}  // namespace

Points read_points(const std::string& path) {
  std::vector<Row> rows = rows_in(path);
  const Columns columns = drop_heading(rows);
  require(!rows.empty(), "{} has no rows of numbers; it must be UTF-8 text with a column of x and one of y", path);
  Points points;
  for (const Row& row : rows) {
    require(row.fields.size() == columns.count, "{}:{}: expected {} columns, but found {}", path, row.line,
            columns.count, row.fields.size());
    const auto value = [&](size_t column) {
      const double found = number_in(row.fields[column]).value_or(NAN);
      require(std::isfinite(found), "{}:{}: \"{}\" is not a finite number", path, row.line, row.fields[column]);
      return found;
    };
    points.x.push_back(value(columns.x));
    points.y.push_back(value(columns.y));
  }
  return points;
}

}  // namespace example
