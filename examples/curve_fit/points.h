#pragma once

#include <string>
#include <vector>

namespace example {

struct Points {
  std::vector<double> x, y;
};

/// Reads a text file with two columns, or with more of which a header names two "x" and "y". Semicolons, tabs, commas
/// or spaces part the columns. All numbers have one decimal mark, a point or a comma, and may have their thousands
/// grouped. Titles above the numbers, empty rows and comments from `#` on are passed over. Any other line is an error.
Points read_points(const std::string& path);

}  // namespace example
