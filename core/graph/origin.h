// Whom to blame for a node.
#pragma once

#include <memory>

#include "weft/core/error.h"
#include "weft/core/graph/op/signature.h"

namespace weft::detail {

/// Where a node came from. A node that a rule or a decomposition adds inherits the origin of the node it stands for.
struct Origin {
  Location where{nullptr, 0};
  std::shared_ptr<const std::string> scope{};
  std::shared_ptr<const std::string> pin{};  ///< The backend that it must run on, if any.
  const Signature* op = nullptr;             ///< The op that the user applied.
  bool backward = false;                     ///< It is part of that op's gradient.
  bool intermediate = false;                 ///< It is a step inside a rule, and may hold a NaN that is masked later.
  bool mapped = false;                       ///< A `vmap` gave it an axis of members.
};

/// "\n  at model.cc:41", or nothing if there is no line.
std::string at_line(Location where);

/// "conv2d", or "gradient of conv2d".
std::string op_label(const Origin& origin);

/// Throws "op: problem", followed by the scope and the line.
[[noreturn]] void fail_at(const Origin& origin, std::string_view problem);
/// The same, with an error of this one's class.
[[noreturn]] void fail_at(const Origin& origin, const Error& error);

/// Throws an error of the same class with another text.
[[noreturn]] void rethrow_as(const Error& error, const std::string& text);

}  // namespace weft::detail
