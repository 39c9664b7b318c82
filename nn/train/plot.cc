#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "weft/core/error.h"
#include "weft/io/file.h"
#include "weft/nn/train/progress.h"

namespace weft::nn {
namespace {

constexpr int width = 800, height = 460, left = 80, right = 640, top = 40, bottom = 400;
/// Okabe and Ito's, which the colour-blind can tell apart.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char c : text) {
    const bool is_control = static_cast<unsigned char>(c) < ' ';  // XML cannot hold these.
    safe += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, is_control ? ' ' : c);
  }
  return safe;
}

/// Maps numbers, or on a logarithmic axis their logarithms, to pixels.
struct Axis {
  double first_pixel, last_pixel;
  bool logarithmic = false;
  double low = INFINITY, high = -INFINITY;

  double scaled(double number) const { return logarithmic ? std::log10(number) : number; }
  /// The bound keeps differences finite.
  bool shows(double number) const { return std::abs(scaled(number)) < 1e300; }
  void include(double number) {
    low = std::min(low, scaled(number));
    high = std::max(high, scaled(number));
  }
  void settle() {
    if (low > high) low = high = 0;
    const double size = std::max(std::abs(low), std::abs(high));
    if (high - low > std::max(size * 1e-9, 1e-300)) return;
    low -= std::max(size / 10, 1.0);
    high += std::max(size / 10, 1.0);
  }
  double pixel(double number) const {
    return first_pixel + (last_pixel - first_pixel) * ((scaled(number) - low) / (high - low));
  }

  /// Round numbers within the range.
  std::vector<double> ticks() const {
    const bool by_decades = logarithmic && high - low >= 2;
    const auto plain = [&](double bound) { return logarithmic && !by_decades ? std::pow(10, bound) : bound; };
    const double from = plain(low), to = plain(high), least = (to - from) / 8;
    const double unit = std::pow(10, std::floor(std::log10(least)));
    double gap = unit * (least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
    if (by_decades) gap = std::ceil(gap);
    std::vector<double> ticks;
    for (int k = 0; k <= 8; ++k) {
      const double tick = (std::ceil(from / gap) + k) * gap;
      if (tick <= to + gap * 1e-9) ticks.push_back(by_decades ? std::pow(10, tick) : tick);
    }
    return ticks;
  }
};

double x_of(const Curve& curve, size_t i) { return curve.x.empty() ? static_cast<double>(i + 1) : curve.x[i]; }

std::string label(double x, double y, const char* anchor, const std::string& text, const char* more = "") {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'{}>{}</text>\n", x, y, anchor, more, escaped(text));
}

std::string frame(const Axis& xs, const Axis& ys, const PlotOptions& options) {
  std::string svg;
  for (const double tick : xs.ticks()) {
    svg += fmt::format("<path d='M{:.1f} {}V{}' stroke='#ddd'/>\n", xs.pixel(tick), top, bottom);
    svg += label(xs.pixel(tick), bottom + 18, "middle", fmt::format("{:.10g}", tick));
  }
  for (const double tick : ys.ticks()) {
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='#ddd'/>\n", left, ys.pixel(tick), right);
    svg += label(left - 6, ys.pixel(tick) + 4, "end", fmt::format("{:.10g}", tick));
  }
  svg += fmt::format("<path d='M{} {}V{}H{}' fill='none' stroke='black'/>\n", left, top, bottom, right);
  return svg + label((left + right) / 2.0, top - 16, "middle", options.title, " font-size='16'") +
         label((left + right) / 2.0, height - 16, "middle", options.x_label) +
         label(-(top + bottom) / 2.0, 20, "middle", options.y_label, " transform='rotate(-90)'");
}

std::string path_of(const Curve& curve, const Axis& xs, const Axis& ys) {
  std::string path;
  bool connected = false;
  for (size_t i = 0; i < curve.y.size(); ++i) {
    const bool shown = xs.shows(x_of(curve, i)) && ys.shows(curve.y[i]);
    if (shown) {
      const std::string point = fmt::format("{:.1f} {:.1f}", xs.pixel(x_of(curve, i)), ys.pixel(curve.y[i]));
      path += connected ? "L" + point : "M" + point + "h0";  // A line of no length makes a lone point visible.
    }
    connected = shown;
  }
  return path;
}

}  // namespace

void save_plot(const std::string& path, const std::vector<Curve>& curves, const PlotOptions& options) {
  Axis xs{left, right}, ys{bottom, top, options.log_y};
  for (const Curve& curve : curves) {
    require(curve.x.empty() || curve.x.size() == curve.y.size(), "save_plot: \"{}\" has {} of x, but {} of y",
            curve.name, curve.x.size(), curve.y.size());
    for (size_t i = 0; i < curve.y.size(); ++i) {
      if (!xs.shows(x_of(curve, i)) || !ys.shows(curve.y[i])) continue;
      xs.include(x_of(curve, i));
      ys.include(curve.y[i]);
    }
  }
  xs.settle();
  ys.settle();

  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' font-family='sans-serif' "
      "font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n{2}",
      width, height, frame(xs, ys, options));
  for (size_t k = 0; k < curves.size(); ++k) {
    const double row = top + 8 + 18 * static_cast<double>(k);
    svg += fmt::format(
        "<g fill='none' stroke='{}' stroke-width='1.5' stroke-linecap='round' stroke-linejoin='round'{}>"
        "<path class='curve' d='{}'/><path d='M{} {}h24'/></g>\n",
        colours[k % colours.size()], curves[k].dashed ? " stroke-dasharray='4 5'" : "", path_of(curves[k], xs, ys),
        right + 14, row);
    svg += label(right + 44, row + 4, "start", curves[k].name);
  }
  detail::write_file(path, {detail::bytes_of(svg), detail::bytes_of("</svg>\n")});
}

}  // namespace weft::nn
