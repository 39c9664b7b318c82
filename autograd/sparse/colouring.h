// Rows that share no column can be pulled back in one direction, and columns that share no row pushed forward in one.
#pragma once

#include <cstdint>
#include <vector>

namespace weft::detail {

/// For each column the rows of its entries, or the other way round.
using Lines = std::vector<std::vector<int>>;

struct Colours {
  std::vector<int> of;  ///< Each line's, or -1 if it takes no part.
  int64_t count = 0;
};

/// An entry comes from its row's direction if that has a colour, and else from its column's.
struct Colouring {
  Colours rows, columns;
};

/// Takes the side with the shorter lines. Where both have long ones, the longest rows go by themselves.
Colouring colour(const Lines& columns, int64_t rows, bool allows_forward_mode);

}  // namespace weft::detail
