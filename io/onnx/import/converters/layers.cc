// Normalisations, dropout and losses.
#include "weft/io/onnx/import/call.h"
#include "weft/ops/layers/window.h"

namespace weft::detail::onnx {
namespace {

double epsilon(C c) { return c.real("epsilon", 1e-5); }

Values batch_normalization(C c) {
  const Value x = widened(c[0]);
  c.ignore("is_test");
  require(c.flag("spatial", true), "statistics for each element are not supported");
  const double kept = c.real("momentum", 0.9);
  const bool training = c.flag("training_mode");
  const auto input = [&](size_t position) { return cast(c[position], x.dtype()); };
  const BatchNormOptions options{.training = training, .epsilon = epsilon(c)};
  const Value y = cast(batch_norm(x, input(1), input(2), input(3), input(4), options).y, c[0].dtype());
  if (!training) return {y};
  Axes others = axis_range(0, x.rank());
  others.erase(others.begin() + 1);
  const auto moved = [&](V running, V seen) {
    return stop_gradient(cast(kept * cast(running, x.dtype()) + (1 - kept) * seen, running.dtype()));
  };
  return {y, moved(c[3], mean(x, others)), moved(c[4], var(x, others, false, 0))};
}

Values layer_normalization(C c) {
  V x = c[0];
  const NormOptions options{normalize_axis(c.integer("axis", -1), x.type()), epsilon(c)};
  const Axes axes = axis_range(options.axis, x.rank());
  const Shape row = sub_shape(x.shape(), options.axis, x.rank());
  Value y;
  if (c[1].shape() == row && (!c.has(2) || c[2].shape() == row)) {
    y = layer_norm(x, c[1], c.optional(2), options);
  } else {
    y = layer_norm(widened(x), {}, {}, options) * widened(c[1]);
    y = cast(c.has(2) ? y + widened(c[2]) : y, x.dtype());
  }
  const DType statistics = c.dtype("stash_type", f32);
  if (c.output_count() == 1) return {y};
  const Value wide = widened(x);
  return {y, cast(mean(wide, axes, true), statistics),
          cast(rsqrt(var(wide, axes, true, 0) + options.epsilon), statistics)};
}

Value group_normalization(C c) {
  c.ignore("stash_type");
  const auto groups = c.get<int64_t>("num_groups");
  // Before opset 21 the scale and the bias had one number for each group.
  const auto per_channel = [&](V numbers) {
    if (c.opset() >= 21 || numbers.dim(0) == c[0].dim(1)) return numbers;
    return flatten(broadcast_to(unsqueeze(numbers, {1}), {groups, c[0].dim(1) / groups}));
  };
  return group_norm(c[0], groups, per_channel(c[1]), per_channel(c[2]), epsilon(c));
}

Value instance_normalization(C c) {
  V x = c[0];
  require(x.rank() > 2, "takes [batch, channels, length, ...], not {}", x.type());
  return layer_norm(x, {}, {}, {2, epsilon(c)}) * along(c[1], 1, x.rank()) + along(c[2], 1, x.rank());
}

Value lp_normalization(C c) {
  const int64_t axis = c.integer("axis", -1), p = c.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
  const Value length = lp_norm(c[0], p, {axis}, true);
  return c[0] / where(length == 0, 1, length);
}

Value mean_variance_normalization(C c) {
  Axes axes = c.find<Sizes>("axes") != nullptr ? c.get<Sizes>("axes") : Axes{0, 2, 3};
  if (axes.empty()) axes = axis_range(0, c[0].rank());
  return (c[0] - mean(c[0], axes, true)) / (sqrt(var(c[0], axes, true, 0)) + c.real("epsilon", 1e-9));
}

Value local_response_normalization(C c) {
  const auto size = c.get<int64_t>("size");
  require(size > 0, "the size must be positive, not {}", size);
  const Window window{.size = size, .before = (size - 1) / 2, .after = size / 2};
  const Value squares = padded(square(moved_axis(c[0], 1, -1)), {window});
  const Value means = moved_axis(mean(gather(squares, window.places(c.graph(), c[0].dim(1)), -1), -1), -1, 1);
  return reshaped(c[0] / pow(c.real("bias", 1) + c.real("alpha", 1e-4) * means, c.real("beta", 0.75)), c[0].shape());
}

Values dropout_and_mask(C c) {
  V x = c[0];
  for (const char* name : {"is_test", "ratio", "seed"}) c.ignore(name);
  if (!c.has(2) || !c.tensor(2).item<bool>())
    return {x, ones(c.graph(), x.shape(), c.opset() < 10 ? x.dtype() : boolean)};
  const Value ratio = c.has(1) ? cast(as_scalar(c[1]), f32) : full(c.graph(), {}, 0.5);
  const Value kept = random_uniform(c.graph(), c.rng(), x.shape()) >= ratio;
  return {where(kept, x * cast(1 / (1 - ratio), x.dtype()), 0), kept};
}

/// The classes are axis 1 of `log_probability`.
Value likelihood_loss(C c, V log_probability) {
  V target = c[1];
  const Value rows = moved_axis(log_probability, 1, -1);
  require(may_equal(sub_shape(rows.shape(), 0, rows.rank() - 1), target.shape()), "the target {} does not fit {}",
          target.type(), log_probability.type());
  const auto* ignored = c.find<int64_t>("ignore_index");
  const Value counts = ignored != nullptr ? cast(target, i64) != *ignored : ones(c.graph(), target.shape(), boolean);
  const Value classes = where(counts, target, 0);
  const Value weights = c.has(2) ? where(counts, gather(c[2], classes), 0) : cast(counts, rows.dtype());
  const Value losses = where(counts, -pick_from_rows(rows, classes), 0) * weights;
  const std::string_view reduction = c.choice("reduction", {"mean", "sum", "none"});
  return reduction == "none" ? losses : reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

Values cross_entropy_loss(C c) {
  const Value log_probability = log_softmax(c[0], 1);
  return {likelihood_loss(c, log_probability), log_probability};
}

}  // namespace

void add_layers(Converters& table) {
  table.add("BatchNormalization", batch_normalization);
  table.add("LayerNormalization", layer_normalization);
  table.add("GroupNormalization", group_normalization);
  table.add_composed("InstanceNormalization", instance_normalization);
  table.add_composed("LpNormalization", lp_normalization);
  table.add_composed("MeanVarianceNormalization", mean_variance_normalization);
  table.add_composed("LRN", local_response_normalization);
  table.add_composed("Dropout", dropout_and_mask);
  table.add_composed("NegativeLogLikelihoodLoss", [](C c) { return likelihood_loss(c, c[0]); });
  table.add_composed("SoftmaxCrossEntropyLoss", cross_entropy_loss);
}

}  // namespace weft::detail::onnx
