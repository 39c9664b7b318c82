// Checks derivatives against finite differences.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include "weft/autograd/gradcheck/subject.h"
#include "weft/ops/create/rng.h"

namespace weft::detail {
namespace {

using Numbers = std::vector<double>;
using Columns = std::vector<Numbers>;

// The first step has the least rounding noise. The others get past a nearby kink, pole or edge of the domain.
constexpr std::array steps{1e-3, 1e-5, 1e-7, 1e-9, 1e-11};
// The share of a derivative that a short step's noise may excuse, so that it cannot hide a wrong one.
constexpr double most_excused = 1e-4;
constexpr int projections = 2;
constexpr int64_t explained_size = 32, printed_size = 8;
constexpr int most_kinked_blocks = 8;

struct Range {
  int64_t first, end;

  int64_t size() const { return end - first; }
  std::array<Range, 2> halves() const { return {{{first, first + size() / 2}, {first + size() / 2, end}}}; }
};

/// A part of the Jacobian of one output (rows) by one input (columns). A complex number counts as two real ones.
struct Block {
  size_t output, input;
  Range rows, columns;
};

double dot(const Numbers& a, const Numbers& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

Numbers cut(const Tensor& tensor, Range range) {
  return {reals_of(tensor).begin() + range.first, reals_of(tensor).begin() + range.end};
}

Numbers unit(Range range, int64_t place) {
  Numbers numbers(range.size());
  numbers[place] = 1;
  return numbers;
}

std::string matrix_text(const char* title, const Columns& columns) {
  std::string text = message("\n  {}:", title);
  for (size_t row = 0; row < columns[0].size(); ++row) {
    text += "\n  ";
    for (const Numbers& column : columns) text += fmt::format("{:13.6g}", column[row] + 0.0);
  }
  return text;
}

/// Estimates of one slope, from ever shorter steps.
class Estimates {
 public:
  /// Takes the next, and returns whether it tells anything new. Once two have agreed, one that departs from them by no
  /// more than its own noise does not, and so cannot excuse an error that they show.
  bool add(double estimate, double precision, double noise) {
    const double change = std::abs(estimate - last_);
    if (settled_ && change <= precision + noise) return false;
    settled_ = change <= precision;
    last_ = estimate;
    return true;
  }

 private:
  double last_ = NAN;
  bool settled_ = false;
};

class Comparison {
 public:
  Comparison(const Subject& subject, const Subject& derivative, AutodiffMode mode, const GradcheckOptions& options)
      : subject_(subject),
        mode_(mode),
        options_(options),
        function_(subject.compiled(Backend::cpu, options)),
        derivative_(derivative.compiled(Backend::cpu, options)),
        arguments_(derivative.point),
        results_(function_(subject.point)),
        rng_(options.seed) {}

  GradcheckResult run() {
    GradcheckResult found;
    for (size_t k = 0; k < results_.size(); ++k) {
      if (!is_inexact(results_[k].dtype())) continue;
      const std::span<const double> y = reals_of(results_[k]);
      const int64_t place = std::ranges::find_if_not(y, [](double n) { return std::isfinite(n); }) - y.begin();
      if (place < std::ssize(y)) {
        return {.verdict = Verdict::not_finite,
                .actual = y[place],
                .details = message("{} is {}", place_text(subject_.output_names[k], results_[k], place), y[place])};
      }
      // Each pair has a check of its own, so that a large derivative cannot drown a small one.
      for (const size_t i : subject_.varied) {
        GradcheckResult result = search({k, i, {0, std::ssize(y)}, {0, std::ssize(reals_of(subject_.point[i]))}});
        if (result.verdict == Verdict::wrong_gradient) return result;
        if (found) found = std::move(result);
      }
    }
    return found;
  }

 private:
  /// Halves the blocks that fail the fast check, until they are small enough to compute whole.
  GradcheckResult search(const Block& whole) {
    GradcheckResult kink;
    std::vector<Block> pending{whole};
    for (int kinked = 0; !pending.empty() && kinked < most_kinked_blocks;) {
      Block block = pending.back();
      pending.pop_back();
      if (block.rows.size() == 0 || block.columns.size() == 0 || projections_agree(block)) continue;
      if (Range& longer = block.rows.size() > block.columns.size() ? block.rows : block.columns;
          longer.size() > explained_size) {
        const auto [front, back] = longer.halves();
        for (const Range half : {back, front}) {
          longer = half;
          pending.push_back(block);
        }
        continue;
      }
      GradcheckResult result = explain(block);
      if (result.verdict == Verdict::wrong_gradient) return result;
      if (!result && kinked++ == 0) kink = std::move(result);
    }
    return kink;
  }

  /// The fast check: one number, weights * Jacobian * direction, computed both ways.
  bool projections_agree(const Block& block) {
    for (int projection = 0; projection < projections; ++projection) {
      const Numbers weights = random_numbers(block.rows);
      Numbers direction = random_numbers(block.columns);
      for (int64_t j = 0; j < std::ssize(direction); ++j) direction[j] *= reach(block, j);
      const double analytic = mode_ == AutodiffMode::reverse ? dot(derived(block, weights), direction)
                                                             : dot(weights, derived(block, direction));
      const Numbers y = cut(results_[block.output], block.rows);
      Estimates estimates;
      const auto agrees = [&](double step) {
        const Numbers numeric = slopes(block, direction, step);
        // The share of one row or column, so that a single wrong entry shows among many right ones.
        const double slope = std::sqrt(dot(numeric, numeric) / std::max(block.rows.size(), block.columns.size()));
        return confirms(estimates, dot(weights, numeric), analytic, {slope, std::sqrt(dot(y, y)), step});
      };
      if (!std::ranges::any_of(steps, agrees)) return false;
    }
    return true;
  }

  /// Computes every entry of the block both ways, and describes the first that is wrong, or else the first kink.
  GradcheckResult explain(const Block& block) {
    const Columns analytic = derived_entries(block);
    Columns numeric;
    GradcheckResult found;
    int64_t wrong = 0;
    for (int64_t j = 0; j < block.columns.size(); ++j) {
      std::vector<int64_t> rows;
      numeric.push_back(measured_column(block, j, analytic[j], rows));
      for (const int64_t row : rows) {
        GradcheckResult entry = judge(block, row, j, analytic[j][row], numeric[j][row]);
        const bool is_wrong = entry.verdict == Verdict::wrong_gradient;
        if (is_wrong ? wrong++ == 0 : static_cast<bool>(found)) found = std::move(entry);
      }
    }
    if (wrong == 0) return found;
    found.details += message("\n  {} of the {} x {} entries of the Jacobian around it differ", wrong, block.rows.size(),
                             block.columns.size());
    if (std::max(block.rows.size(), block.columns.size()) <= printed_size) {
      found.details += matrix_text("computed", analytic) + matrix_text("finite differences", numeric);
    }
    return found;
  }

  Columns derived_entries(const Block& block) {
    Columns columns(block.columns.size());
    if (mode_ == AutodiffMode::forward) {
      for (int64_t j = 0; j < std::ssize(columns); ++j) columns[j] = derived(block, unit(block.columns, j));
      return columns;
    }
    for (int64_t i = 0; i < block.rows.size(); ++i) {
      const Numbers row = derived(block, unit(block.rows, i));
      for (size_t j = 0; j < row.size(); ++j) columns[j].push_back(row[j]);
    }
    return columns;
  }

  /// A column by finite differences. `differing` gets the rows where no step confirms the analytic one.
  Numbers measured_column(const Block& block, int64_t j, const Numbers& analytic, std::vector<int64_t>& differing) {
    const Numbers y = cut(results_[block.output], block.rows), direction = unit(block.columns, j);
    differing.resize(y.size());
    std::iota(differing.begin(), differing.end(), 0);
    Columns trials;
    std::vector<Estimates> estimates(y.size());
    for (const double relative_step : steps) {
      const double step = relative_step * reach(block, j);
      const Numbers& numeric = trials.emplace_back(slopes(block, direction, step));
      std::erase_if(differing, [&](int64_t row) {
        return confirms(estimates[row], numeric[row], analytic[row], {largest(numeric), std::abs(y[row]), step});
      });
    }
    // The estimate to show is the one that the next step changes least.
    Numbers column = trials[0];
    for (size_t row = 0; row < column.size(); ++row) {
      double least = HUGE_VAL;
      for (size_t s = 0; s + 1 < trials.size() && least > options_.tolerance * std::abs(column[row]); ++s) {
        const double change = std::abs(trials[s][row] - trials[s + 1][row]);
        if (change < least) std::tie(least, column[row]) = std::pair(change, trials[s][row]);
      }
    }
    return column;
  }

  /// An entry that differs is a kink if, however short the step, the slopes on its two sides differ as much.
  GradcheckResult judge(const Block& block, int64_t row, int64_t column, double analytic, double numeric) {
    const Tensor &x = subject_.point[block.input], &y = results_[block.output];
    GradcheckResult result{.verdict = Verdict::kink,
                           .input = subject_.input_names[block.input],
                           .element = element_at(x, block.columns.first + column),
                           .actual = analytic,
                           .expected = numeric};
    result.details = fmt::format("the derivative of {} by {} is {:.8g}",
                                 place_text(subject_.output_names[block.output], y, block.rows.first + row),
                                 place_text(result.input, x, block.columns.first + column), analytic + 0.0);
    const double here = reals_of(y)[block.rows.first + row];
    const double error = std::isfinite(analytic) ? std::abs(analytic - numeric) : 1e-3 * (1 + std::abs(numeric));
    std::string sides;
    for (const double relative_step : {1e-5, 1e-7, 1e-9}) {
      const double step = relative_step * reach(block, column);
      const double left = (here - moved(block, unit(block.columns, column), -step)[row]) / step;
      const double right = (moved(block, unit(block.columns, column), step)[row] - here) / step;
      if (std::abs(right - left) <= 0.1 * error) result.verdict = Verdict::wrong_gradient;
      if (sides.empty()) sides = fmt::format("; the slope is {:.4g} on the left and {:.4g} on the right", left, right);
    }
    result.details +=
        result.verdict == Verdict::kink ? sides : fmt::format(", but finite differences give {:.8g}", numeric);
    return result;
  }

  /// A slope of about `slope` is measured with `step`, where the function is about `height`.
  struct Scale {
    double slope, height, step;
  };

  bool confirms(Estimates& estimates, double numeric, double analytic, Scale scale) const {
    const double rounding = 16 * std::numeric_limits<double>::epsilon() * scale.height, noise = rounding / scale.step;
    const double precision = options_.tolerance * scale.slope + options_.absolute_tolerance;
    const double allowed = precision + std::min(noise, rounding / steps[0] + most_excused * scale.slope);
    return estimates.add(numeric, precision, noise) && std::isfinite(allowed) &&
           std::abs(analytic - numeric) <= allowed;
  }

  /// Steps grow with the element that they move, so that rounding does not swallow them.
  double reach(const Block& block, int64_t column) const {
    const double size = std::abs(reals_of(subject_.point[block.input])[block.columns.first + column]);
    return std::isfinite(size) ? std::max(size, 1.0) : 1;
  }

  /// Of either sign, and never so near 0 that an element would go untested.
  Numbers random_numbers(Range range) {
    Numbers numbers = rng_.uniform({range.size()}, -1, 1, f64).to_vector<double>();
    for (double& number : numbers) number += std::copysign(0.5, number);
    return numbers;
  }

  /// The block's rows of the function, with its columns moved by `step * direction`.
  Numbers moved(const Block& block, const Numbers& direction, double step) {
    Tensors point = subject_.point;
    point[block.input] = point[block.input].clone();
    const std::span<double> x = reals_of(point[block.input]).subspan(block.columns.first);
    for (size_t j = 0; j < direction.size(); ++j) x[j] += step * direction[j];
    return cut(function_(point)[block.output], block.rows);
  }

  /// Central differences of fourth order.
  Numbers slopes(const Block& block, const Numbers& direction, double step) {
    Numbers sum(block.rows.size());
    for (const auto& [distance, weight] : {std::pair(1, 8), std::pair(2, -1)}) {
      const Numbers ahead = moved(block, direction, distance * step),
                    behind = moved(block, direction, -distance * step);
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += weight * (ahead[i] - behind[i]) / (12 * step);
    }
    return sum;
  }

  /// What the derivative under test makes of a seed on the block's rows, or of a tangent on its columns.
  Numbers derived(const Block& block, const Numbers& numbers) {
    const bool reverse = mode_ == AutodiffMode::reverse;
    const size_t first_seed = subject_.point.size();
    const size_t among_varied = std::ranges::find(subject_.varied, block.input) - subject_.varied.begin();
    for (size_t i = first_seed; i < arguments_.size(); ++i) {
      arguments_[i] = Tensor(arguments_[i].dtype(), arguments_[i].sizes());
    }
    const std::span<double> seed = reals_of(arguments_[first_seed + (reverse ? block.output : among_varied)]);
    std::ranges::copy(numbers, seed.begin() + (reverse ? block.rows : block.columns).first);
    return cut(derivative_(arguments_)[reverse ? among_varied : block.output], reverse ? block.columns : block.rows);
  }

  const Subject& subject_;
  AutodiffMode mode_;
  const GradcheckOptions& options_;
  Program function_, derivative_;
  Tensors arguments_;  // Those of the derivative.
  Tensors results_;
  Rng rng_;
};

}  // namespace

GradcheckResult compare_with_differences(const Subject& subject, const Subject& derivative, AutodiffMode mode,
                                         const GradcheckOptions& options) {
  return Comparison(subject, derivative, mode, options).run();
}

}  // namespace weft::detail
