#include "weft/autograd/sparse/colouring.h"

#include <algorithm>
#include <numeric>

namespace weft::detail {
namespace {

Lines crossing(const Lines& lines, size_t count) {
  Lines across(count);
  for (int line = 0; line < std::ssize(lines); ++line) {
    for (const int other : lines[line]) across[other].push_back(line);
  }
  return across;
}

/// Gives each line in turn the first colour that no line has with which it shares a place.
Colours greedy_colours(const Lines& lines, size_t places) {
  const Lines across = crossing(lines, places);
  Colours colours{std::vector<int>(lines.size(), -1)};
  std::vector<int> denied_to;  // By colour, the last line that may not take it.
  for (int line = 0; line < std::ssize(lines); ++line) {
    if (lines[line].empty()) continue;
    for (const int place : lines[line]) {
      for (const int rival : across[place]) {
        if (rival >= line) break;
        denied_to[colours.of[rival]] = line;
      }
    }
    colours.of[line] =
        static_cast<int>(std::ranges::find_if(denied_to, [&](int last) { return last != line; }) - denied_to.begin());
    if (colours.of[line] == std::ssize(denied_to)) denied_to.push_back(-1);
  }
  colours.count = std::ssize(denied_to);
  return colours;
}

}  // namespace

Colouring colour(const Lines& columns, int64_t rows, bool allows_forward_mode) {
  Lines pulled = crossing(columns, rows), pushed(rows);
  std::vector<size_t> longest_first(rows);
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::stable_sort(longest_first, std::greater(), [&](size_t row) { return pulled[row].size(); });

  // A side needs at least as many colours as the longest line across it has entries.
  size_t fewest = 0, pulled_rows = pulled.size();
  for (const std::vector<int>& column : columns) fewest = std::max(fewest, column.size());
  for (size_t k = 0; k < pulled.size() && allows_forward_mode; ++k) {
    if (k + pulled[longest_first[k]].size() >= fewest) continue;
    fewest = k + pulled[longest_first[k]].size();
    pulled_rows = k;
  }
  for (size_t k = pulled_rows; k < pulled.size(); ++k) std::swap(pulled[longest_first[k]], pushed[longest_first[k]]);
  return {greedy_colours(pulled, columns.size()), greedy_colours(crossing(pushed, columns.size()), rows)};
}

}  // namespace weft::detail
