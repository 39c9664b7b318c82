#include "weft/core/runtime/profile.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace weft {

std::string Profile::table() const {
  struct Row {
    const Event* first = nullptr;
    int64_t calls = 0;
    double microseconds = 0;
  };
  std::map<std::string, size_t> row_of;
  std::vector<Row> rows;
  double total = 0;
  for (const Event& event : events) {
    const auto [found, is_new] = row_of.try_emplace(event.op + event.lines + to_string(event.kernel), rows.size());
    if (is_new) rows.push_back({&event});
    ++rows[found->second].calls;
    rows[found->second].microseconds += event.duration_us;
    total += event.duration_us;
  }
  std::ranges::sort(rows, std::greater(), &Row::microseconds);

  const int64_t count = std::max<int64_t>(runs, 1);
  std::string text =
      fmt::format("{:>10} {:>6} {:>6}  {:<48} {:<32} {}\n", "us/run", "share", "calls", "kernel", "op", "line");
  for (const Row& row : rows) {
    text += fmt::format("{:10.1f} {:5.1f}% {:6}  {:<48} {:<32} {}\n", row.microseconds / static_cast<double>(count),
                        100 * row.microseconds / total, row.calls / count, to_string(row.first->kernel), row.first->op,
                        row.first->lines);
  }
  return text + fmt::format("{:10.1f} in all\n", total / static_cast<double>(count));
}

std::string Profile::chrome_trace() const {
  nlohmann::json list = nlohmann::json::array();
  for (const Event& event : events) {
    list.push_back({{"name", event.op},
                    {"cat", event.kernel.backend},
                    {"ph", "X"},
                    {"ts", event.start_us - events[0].start_us},
                    {"dur", event.duration_us},
                    {"pid", 0},
                    {"tid", 0},
                    {"args", {{"kernel", to_string(event.kernel)}, {"scope", event.scope}, {"lines", event.lines}}}});
  }
  return nlohmann::json{{"traceEvents", list}}.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace weft
