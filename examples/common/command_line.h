// The examples' flags. CLI11 is slow to compile, so only one file includes it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace example {

struct Flag {
  std::string name;                                      ///< "--epochs", or without dashes for a positional argument.
  std::variant<int64_t*, double*, std::string*> target;  ///< It holds the default. An integer may not be negative.
  std::string help;
  std::vector<std::string> choices{};
};

/// Reads the flags and calls `body`. Returns the exit status, after printing any error.
int run(int argc, char** argv, const std::string& description, const std::vector<Flag>& flags,
        const std::function<void()>& body);

}  // namespace example
