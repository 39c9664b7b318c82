// Showing how training goes.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace weft::nn {

/// A progress bar with the mean loss and the time. On a terminal it is redrawn as it grows; a file or a pipe gets only
/// its last state, as one line. That is written when the bar is full, or else when it is destroyed.
class Progress {
 public:
  /// A null `out` shows nothing.
  Progress(std::string label, int64_t steps, std::FILE* out = stderr);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Counts one step, and adds its loss to the mean.
  void advance(double loss);

 private:
  void draw(bool last) noexcept;

  std::string label_;
  int64_t steps_, done_ = 0;
  std::FILE* out_;
  bool is_terminal_;
  double loss_sum_ = 0, started_, drawn_ = 0;
};

struct Curve {
  std::string name;
  std::vector<double> y;
  std::vector<double> x{};  ///< By default 1, 2, 3 and so on.
  bool dashed = false;
};

struct PlotOptions {
  std::string title{};
  std::string x_label = "step";
  std::string y_label = "loss";
  bool log_y = false;
};

/// Draws curves into an SVG file. A point that is not finite, or on a logarithmic axis not positive, leaves a gap.
/// Throws if the x and y of a curve differ in length, or the file cannot be written.
void save_plot(const std::string& path, const std::vector<Curve>& curves, const PlotOptions& options = {});

}  // namespace weft::nn
