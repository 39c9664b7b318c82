#include "weft/nn/train/mixed_precision.h"

#include <algorithm>
#include <array>

#include "weft/core/graph/node.h"
#include "weft/ops/elementwise/unary.h"

namespace weft::nn {

using detail::Access;

class MixedPrecision::Narrower final : public detail::NodeInterceptor {
 public:
  Narrower(const Graph& graph, bool enabled)
      : graph_(graph), data_(Access::data(graph)), outer_(data_.interceptor), enabled_(enabled) {
    data_.interceptor = this;
  }
  Narrower(const Narrower&) = delete;
  Narrower& operator=(const Narrower&) = delete;
  ~Narrower() override { data_.interceptor = outer_; }

  Values intercept(detail::Node node) override {
    if (!narrows(node)) return append_node(graph_, std::move(node));
    const detail::InheritScope scope(graph_, node.origin);
    Values inputs = values_of(graph_, node.inputs);
    for (Value& input : inputs) {
      if (input.defined()) input = cast(input, bf16);
    }
    return {cast(detail::add_resolved(graph_, node.op, inputs)[0], f32)};
  }

 private:
  /// A gradient has the precision of its forward op, wherever it is built.
  bool narrows(const detail::Node& node) const {
    constexpr std::array products{"linear", "matmul", "conv1d", "conv2d", "conv2d_transpose"};
    return enabled_ && !node.origin.backward && std::ranges::count(products, node.op.name()) > 0 &&
           node.outputs[0].dtype == f32;
  }

  Graph graph_;
  detail::GraphData& data_;
  detail::NodeInterceptor* outer_;
  bool enabled_;
};

MixedPrecision::MixedPrecision(const Graph& graph, bool enabled)
    : narrower_(std::make_unique<Narrower>(graph, enabled)) {}

MixedPrecision::~MixedPrecision() = default;

}  // namespace weft::nn
