#include "weft/nn/train/progress.h"

#include <algorithm>
#include <chrono>

#include <unistd.h>

#include "weft/core/error.h"

namespace weft::nn {
namespace {

constexpr int bar_width = 20;
constexpr double seconds_between_draws = 0.1;

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Progress::Progress(std::string label, int64_t steps, std::FILE* out)
    : label_(std::move(label)),
      steps_(steps),
      out_(out),
      is_terminal_(out != nullptr && isatty(fileno(out)) != 0),
      started_(seconds_now()) {
  require(steps >= 0, "Progress: the number of steps may not be negative, as {} is", steps);
}

Progress::~Progress() {
  if (done_ > 0 && done_ != steps_) draw(true);
}

void Progress::advance(double loss) {
  loss_sum_ += loss;
  if (++done_ == steps_ || (is_terminal_ && seconds_now() - drawn_ > seconds_between_draws)) draw(done_ == steps_);
}

void Progress::draw(bool last) noexcept {
  if (out_ == nullptr) return;
  drawn_ = seconds_now();
  const auto done = static_cast<double>(done_);
  const auto filled = static_cast<int>(bar_width * done / static_cast<double>(std::max(steps_, done_)));
  std::fprintf(out_, "%s%s [%-*.*s] %lld/%lld, loss %.4g, %.1f s%s", is_terminal_ ? "\r\033[K" : "", label_.c_str(),
               bar_width, filled, "####################", static_cast<long long>(done_), static_cast<long long>(steps_),
               loss_sum_ / done, drawn_ - started_, last ? "\n" : "");
  std::fflush(out_);
}

}  // namespace weft::nn
