#include "weft/core/graph/op/signature.h"

#include <algorithm>
#include <forward_list>
#include <mutex>

#include "weft/core/error.h"

namespace weft::detail {
namespace {

/// Removes and returns what precedes the first `separator`, without the spaces around it.
std::string_view take_until(std::string_view& text, char separator) {
  std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  while (taken.starts_with(' ')) taken.remove_prefix(1);
  while (taken.ends_with(' ')) taken.remove_suffix(1);
  return taken;
}

InputSpec parse_input(std::string_view text) {
  const std::string_view name = take_until(text, ':'), role = take_until(text, ':');
  InputSpec input{std::string(name.substr(0, name.find_first_of("?.")))};
  input.optional = name.ends_with('?');
  input.variadic = name.ends_with("...");
  if (role == "constant") {
    input.role = InputRole::constant;
  } else if (role == "index") {
    input.role = InputRole::index;
  } else if (role == "shape") {
    input.role = InputRole::shape;
  } else {
    require(role.empty(), "the input \"{}\" has the role \"{}\"; the roles are constant, index and shape", name, role);
  }
  return input;
}

}  // namespace

const Signature& parse_signature(std::string_view text, const OpTraits& traits) {
  require(text.find('(') < text.find(')') && text.find(')') != std::string_view::npos,
          "the signature \"{}\" does not read like \"name(x, y) -> z\"", text);
  Signature signature{std::string(text), std::string(take_until(text, '(')), {}, traits};
  for (std::string_view inputs = take_until(text, ')'); !inputs.empty();) {
    require(signature.inputs.empty() || !signature.inputs.back().variadic, "{}: only the last input may be variadic",
            signature.name);
    signature.inputs.push_back(parse_input(take_until(inputs, ',')));
  }

  static std::mutex mutex;
  static std::forward_list<Signature> signatures;
  const std::scoped_lock lock(mutex);
  return signatures.emplace_front(std::move(signature));
}

}  // namespace weft::detail
