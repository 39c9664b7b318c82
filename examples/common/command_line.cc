#include "common/command_line.h"

#include <iostream>

#include <CLI/CLI.hpp>

namespace example {

int run(int argc, char** argv, const std::string& description, const std::vector<Flag>& flags,
        const std::function<void()>& body) {
  try {
    CLI::App app(description);
    for (const Flag& flag : flags) {
      CLI::Option* option =
          std::visit([&](auto* target) { return app.add_option(flag.name, *target, flag.help); }, flag.target);
      option->capture_default_str();
      if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices));
      if (std::holds_alternative<int64_t*>(flag.target))
        option->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
    }
    CLI11_PARSE(app, argc, argv);
    body();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace example
