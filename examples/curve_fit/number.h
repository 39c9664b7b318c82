// Numbers as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string>

namespace example {

/// The finite number that `text` is with this decimal mark. The other mark, a space or an apostrophe may group its
/// thousands.
std::optional<double> number_in(std::string text, char decimal_mark);

/// Whether `text` is meant as a number, however badly it is written: "4,099.968", "(12)" and "5 %" are, and
/// "run 7" and "2024-01-05" are not.
bool looks_like_number(const std::string& text);

}  // namespace example
