#include "weft/nn/layers/norms.h"

#include <limits>

#include "weft/core/graph/node.h"
#include "weft/nn/layers/initial.h"
#include "weft/ops/ops.h"
#include "weft/ops/shape/broadcast_op.h"

namespace weft::nn {
namespace {

using detail::Access;
using detail::filled_parameter;

void fill(AffineModule& layer, const Sizes& sizes, const NormLayerOptions& options) {
  if (options.affine) layer.weight = filled_parameter("weight", sizes, 1, options.dtype);
  if (options.affine && options.bias) layer.bias = filled_parameter("bias", sizes, 0, options.dtype);
}

/// The first of the last axes of x, which must have these sizes.
int64_t first_axis(const char* layer, const Located& x, const Sizes& sizes) {
  const int64_t axis = x.rank() - std::ssize(sizes);
  if (axis < 0 || !may_equal({x.shape().begin() + axis, x.shape().end()}, shape_of(sizes))) {
    fail("{}: {} does not end in {}{}", layer, x.type(), sizes, detail::at_line(x.where));
  }
  return axis;
}

}  // namespace

LayerNorm::LayerNorm(Sizes sizes, const NormLayerOptions& options)
    : sizes_(std::move(sizes)), epsilon_(options.epsilon) {
  fill(*this, sizes_, options);
}

Value LayerNorm::operator()(const Located& x) const {
  require_not_moved("LayerNorm");
  return layer_norm(x, weight, bias, {first_axis("LayerNorm", x, sizes_), epsilon_});
}

RMSNorm::RMSNorm(Sizes sizes, const RMSNormOptions& options) : sizes_(std::move(sizes)), epsilon_(options.epsilon) {
  if (options.affine) weight = filled_parameter("weight", sizes_, 1, options.dtype);
}

Value RMSNorm::operator()(const Located& x) const {
  require_not_moved("RMSNorm");
  const double least =
      x.dtype() == f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  return rms_norm(x, weight, {first_axis("RMSNorm", x, sizes_), epsilon_.value_or(least)});
}

GroupNorm::GroupNorm(int64_t groups, int64_t channels, const NormLayerOptions& options)
    : groups_(groups), epsilon_(options.epsilon) {
  require(groups > 0 && channels % groups == 0, "GroupNorm: {} channels do not form {} groups", channels, groups);
  fill(*this, {channels}, options);
}

Value GroupNorm::operator()(const Located& x) const {
  require_not_moved("GroupNorm");
  return group_norm(x, groups_, weight, bias, epsilon_);
}

BatchNorm::BatchNorm(int64_t channels, const BatchNormLayerOptions& options)
    : running_mean(filled_parameter("running_mean", {channels}, 0, options.dtype)),
      running_var(filled_parameter("running_var", {channels}, 1, options.dtype)),
      num_batches_tracked(filled_parameter("num_batches_tracked", {}, 0, i64)),
      options_(options) {
  require(options.momentum >= 0 && options.momentum <= 1, "BatchNorm: the momentum must be in [0, 1], not {}",
          options.momentum);
  fill(*this, {channels}, {.affine = options.affine, .dtype = options.dtype});
}

Value BatchNorm::operator()(const Located& x) const {
  const CallerScope caller(x);
  const Graph graph = x.graph();
  const auto read = [&](const Parameter& parameter) { return parameter.defined() ? graph.read(parameter) : Value(); };
  const BatchNormOptions options{training(), options_.momentum, options_.epsilon};
  // A node of this call alone, which plans drop. The result and the gradient both need it, so either sets off the
  // updates.
  const Value entry = training() ? apply_op(detail::BroadcastTo{x.shape()}, {x}) : Value(x);
  const BatchNormResult result =
      batch_norm(entry, read(weight), read(bias), read(running_mean), read(running_var), options);
  if (!training()) return result.y;

  const detail::ValueId trigger = Access::id(entry);
  const auto moved = [=](Value BatchNormResult::*statistic) {
    return [=](const Value& earlier) {
      return batch_norm(Access::value(earlier.graph(), trigger), {}, {}, earlier, earlier, options).*statistic;
    };
  };
  const auto counted = [](const Value& earlier) { return earlier + 1; };
  std::vector<detail::Effect>& effects = Access::data(graph).effects;
  effects.push_back({trigger, running_mean, Access::id(result.mean), moved(&BatchNormResult::mean)});
  effects.push_back({trigger, running_var, Access::id(result.variance), moved(&BatchNormResult::variance)});
  effects.push_back({trigger, num_batches_tracked, Access::id(counted(read(num_batches_tracked))), counted});
  return result.y;
}

void BatchNorm::members(Members& m) {
  AffineModule::members(m);
  m.buffer("running_mean", running_mean);
  m.buffer("running_var", running_var);
  m.buffer("num_batches_tracked", num_batches_tracked);
}

}  // namespace weft::nn
