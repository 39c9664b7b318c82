#include "weft/nn/ctc.h"

#include <cmath>

#include "weft/autograd/control/scan.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/index/gather_op.h"

namespace weft {

Value ctc_loss(const Located& log_probs, const Value& targets, const Value& lengths, const Value& target_lengths,
               int64_t blank) {
  using detail::checked_index;
  const auto is_list = [&](const Value& x) {
    return is_integer(x.dtype()) && x.rank() > 0 && x.dim(0).may_equal(log_probs.dim(1));
  };
  require(is_float(log_probs.dtype()) && log_probs.rank() == 3 && targets.rank() == 2 && lengths.rank() == 1 &&
              target_lengths.rank() == 1 && is_list(targets) && is_list(lengths) && is_list(target_lengths),
          "ctc_loss: {}, {}, {} and {} do not fit [time, batch, classes], [batch, labels], [batch] and [batch]{}",
          log_probs.type(), targets.type(), lengths.type(), target_lengths.type(), detail::at_line(log_probs.where));
  const CallerScope caller(log_probs);
  const Graph graph = log_probs.graph();
  const auto shifted = [](const Value& x, int64_t by, const Scalar& fill) {
    return slice(pad(x, {0, by}, {0, 0}, {.value = fill}), 0, x.dim(1), {1});
  };
  // The states are the labels, with a blank before, between and after them.
  const Value states = arange(graph, 2 * targets.dim(1) + 1),
              last = 2 * unsqueeze(checked_index(target_lengths, targets.dim(1) + 1), 1);
  const Value given = gather(pad(cast(targets, i64), {0, 0}, {0, 1}), detail::floor_divide(states, 2), 1);
  const Value labels = checked_index(where(remainder(states, 2) == 1 && states < last, given, blank), log_probs.dim(2));
  const Value may_skip = labels != shifted(labels, 2, blank),
              ends = unsqueeze(checked_index(lengths, log_probs.dim(0) + 1), 1);
  const Value wide = is_half(log_probs.dtype()) ? cast(log_probs, f32) : Value(log_probs);
  const Value emitted = take_along_axis(wide, broadcast_to(labels, detail::joined({wide.dim(0)}, labels.shape())), 2);
  const auto step = [&](const Values& paths, const Values& now) {
    const Value& stayed = paths[0];
    const Value arrived = logaddexp(logaddexp(stayed, shifted(stayed, 1, -INFINITY)),
                                    where(may_skip, shifted(stayed, 2, -INFINITY), -INFINITY));
    return ScanResult{{where(now[1] < ends, arrived + now[0], stayed)}};
  };
  const Value start = broadcast_to(cast(where(states == 0, 0.0, -INFINITY), wide.dtype()), labels.shape());
  const Value paths = scan(start, {emitted, arange(graph, wide.dim(0))}, step).state[0];
  return cast(-logsumexp(where(states == last || states == last - 1, paths, -INFINITY), 1), log_probs.dtype());
}

}  // namespace weft
