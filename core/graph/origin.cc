#include "weft/core/graph/origin.h"

namespace weft::detail {

std::string at_line(Location where) {
  return where.file != nullptr ? message("\n  at {}:{}", where.file, where.line) : "";
}

std::string op_label(const Origin& origin) { return (origin.backward ? "gradient of " : "") + origin.op->name; }

void fail_at(const Origin& origin, std::string_view problem) {
  fail("{}: {}{}{}", op_label(origin), problem, origin.scope ? "\n  in " + *origin.scope : "", at_line(origin.where));
}

}  // namespace weft::detail
