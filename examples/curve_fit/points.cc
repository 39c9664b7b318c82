#include "points.h"

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include <weft/weft.h>

#include "number.h"

namespace example {
namespace {

using weft::require;
using Fields = std::vector<std::string>;

std::string trimmed(const std::string& text) {
  constexpr auto padding = " \t\r";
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

/// Splits at the separators that stand outside quotes, and drops the quotes.
Fields split(const std::string& line, char separator) {
  Fields fields(1);
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == separator && !is_quoted) {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  return fields;
}

struct Row {
  int64_t line;
  Fields fields{};
  char separator = ' ';

  Row(int64_t number, const std::string& whole) : line(number) {
    const std::string text = trimmed(without_comment(whole));
    for (const char mark : {',', '\t', ';'}) {
      if (split(text, mark).size() > 1) separator = mark;
    }
    for (const std::string& field : split(text, separator)) {
      if (!field.empty() || (separator != ' ' && separator != '\t')) fields.push_back(trimmed(field));
    }
    while (!fields.empty() && fields.back().empty()) fields.pop_back();
  }

  /// Between commas, "1 234,5" could as well be 1 and 234.5.
  std::optional<double> number(size_t column, char decimal_mark) const {
    const bool is_unclear = separator == ',' && fields[column].find(' ') != std::string::npos;
    return is_unclear ? std::nullopt : number_in(fields[column], decimal_mark);
  }
  int64_t numbers() const { return std::ranges::count_if(fields, looks_like_number); }
};

struct Columns {
  size_t count = 2, x = 0, y = 1;
};

std::optional<Columns> columns_named_in(const Fields& header) {
  const auto place = [&](const char* lower, const char* upper) -> size_t {
    return std::ranges::find_if(header, [&](const std::string& name) { return name == lower || name == upper; }) -
           header.begin();
  };
  const Columns columns{header.size(), place("x", "X"), place("y", "Y")};
  const bool is_half_named = columns.count == 2 && (columns.x == 1) != (columns.y == 0);
  require(!is_half_named, "the header {} puts x last or y first, but does not name the other", header);
  return columns.x < columns.count && columns.y < columns.count ? std::optional(columns) : std::nullopt;
}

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
      Row row(++count, line);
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
  // A title may hold numbers, but a row like these, right above the points, is a damaged point.
  const auto is_damaged = [&](const Row& row) {
    const auto opens_with_digit = [](const std::string& field) { return field.find_first_of("0123456789") == 0; };
    if (row.fields.size() > columns.count) return row.numbers() >= 2 && looks_like_number(row.fields[0]);
    return row.numbers() > 0 || (row.fields.size() > 1 && std::ranges::all_of(row.fields, opens_with_digit));
  };
  while (first != rows.begin() && is_damaged(first[-1])) --first;
  rows.erase(rows.begin(), first);
  return columns;
}

/// The points with this decimal mark, up to the first row that does not fit it.
Points leading_points(const std::vector<Row>& rows, const Columns& columns, char decimal_mark) {
  Points points;
  for (const Row& row : rows) {
    if (row.fields.size() != columns.count) break;
    const std::optional<double> x = row.number(columns.x, decimal_mark), y = row.number(columns.y, decimal_mark);
    if (!x || !y) break;
    points.x.push_back(*x);
    points.y.push_back(*y);
  }
  return points;
}

/// Where both marks fit, as in "1.234" and "1,234", a point is a decimal mark, and so is a comma between semicolons.
char likelier_mark(const std::string& path, const std::vector<Row>& rows, const Columns& columns) {
  for (const Row& row : rows) {
    for (const std::string& field : {row.fields[columns.x], row.fields[columns.y]}) {
      if (field.find(',') == std::string::npos) continue;
      require(row.separator == ';',
              "{}:{}: the comma of \"{}\" could be a decimal mark or group thousands; write the numbers without commas",
              path, row.line, field);
      return ',';
    }
  }
  return '.';
}

}  // namespace

Points read_points(const std::string& path) {
  std::vector<Row> rows = rows_in(path);
  const Columns columns = drop_heading(rows);
  require(!rows.empty(), "{} has no rows of numbers; it must be UTF-8 text with a column of x and one of y", path);
  std::string label = rows.back().fields[0];
  for (char& letter : label) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const char* summary : {"total", "sum", "mean", "average"}) {
    require(label != summary && label != std::string(summary) + ":", "{}:{}: the {} is not a point; remove that row",
            path, rows.back().line, summary);
  }

  const size_t by_point = leading_points(rows, columns, '.').x.size(),
               by_comma = leading_points(rows, columns, ',').x.size();
  const bool both_fit = std::min(by_point, by_comma) == rows.size();
  const char mark = both_fit ? likelier_mark(path, rows, columns) : by_comma > by_point ? ',' : '.';
  Points points = leading_points(rows, columns, mark);
  if (points.x.size() == rows.size()) return points;

  const Row& row = rows[points.x.size()];
  require(row.fields.size() == columns.count, "{}:{}: expected {} columns, but found {}", path, row.line, columns.count,
          row.fields.size());
  weft::fail("{}:{}: \"{}\" is not a finite number with the decimal mark \"{}\"", path, row.line,
             row.fields[row.number(columns.x, mark) ? columns.y : columns.x], std::string(1, mark));
}

}  // namespace example
