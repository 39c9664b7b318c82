#pragma once

#include <string_view>

namespace weft::detail {

enum class LogLevel { debug, info };

/// Whether the WEFT_LOG environment variable asks for messages of this level.
bool logs(LogLevel level);

/// Writes a line to standard error, if `logs(level)`.
void log(LogLevel level, std::string_view text);

}  // namespace weft::detail
