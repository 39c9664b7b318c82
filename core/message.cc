#include "weft/core/message.h"

#include <fmt/args.h>
#include <fmt/format.h>

namespace weft::detail {

std::string substitute(std::string_view pattern, std::initializer_list<std::string> arguments) {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const std::string& argument : arguments) store.push_back(argument);
  return fmt::vformat(pattern, store);
}

std::string shortest_text(double number) { return fmt::to_string(number); }

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::to_string(fmt::join(items, separator));
}

}  // namespace weft::detail
