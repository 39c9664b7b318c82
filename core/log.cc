#include "weft/core/log.h"

#include <cstdlib>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace weft::detail {
namespace {

// Kept out of spdlog's registry, so that the host program's loggers and ours never meet.
spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("weft", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    const char* level = std::getenv("WEFT_LOG");
    made.set_level(level != nullptr ? spdlog::level::from_str(level) : spdlog::level::off);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum spdlog_level(LogLevel level) {
  return level == LogLevel::debug ? spdlog::level::debug : spdlog::level::info;
}

}  // namespace

bool logs(LogLevel level) { return logger().should_log(spdlog_level(level)); }

void log(LogLevel level, std::string_view text) {
  logger().log(spdlog_level(level), spdlog::string_view_t(text.data(), text.size()));
}

}  // namespace weft::detail
