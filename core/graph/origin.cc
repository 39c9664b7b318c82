#include "weft/core/graph/origin.h"

namespace weft::detail {

std::string at_line(Location where) {
  return where.file != nullptr ? message("\n  at {}:{}", where.file, where.line) : "";
}

std::string op_label(const Origin& origin) { return (origin.backward ? "gradient of " : "") + origin.op->name; }

void fail_at(const Origin& origin, std::string_view problem) { fail_at(origin, Error(std::string(problem))); }

void fail_at(const Origin& origin, const Error& error) {
  rethrow_as(error, message("{}: {}{}{}", op_label(origin), error.what(), origin.scope ? "\n  in " + *origin.scope : "",
                            at_line(origin.where)));
}

void rethrow_as(const Error& error, const std::string& text) {
  if (dynamic_cast<const NumericalError*>(&error) != nullptr) throw NumericalError(text);
  throw Error(text);
}

}  // namespace weft::detail
