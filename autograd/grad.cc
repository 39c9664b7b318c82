#include "weft/autograd/grad.h"

#include <algorithm>

#include "weft/autograd/backward_pass.h"
#include "weft/core/graph/node.h"
#include "weft/ops/rules.h"

namespace weft {
namespace {

using detail::Access;
using detail::at_line;
using detail::backward_pass;
using detail::Purpose;

bool has_reader(const Value& value) { return Access::data(value).has_reader.get(Access::id(value)); }

/// One call of `grad` or `jvp`, whose errors name it and its line.
struct Request {
  const char* name;
  Location where;

  Graph checked_graph(const Values& of, const Values& wrt) const {
    require(!of.empty(), "{}: there is nothing to differentiate{}", name, at_line(where));
    Graph graph = of[0].graph();
    detail::ids_in(graph, of, name);
    detail::ids_in(graph, wrt, name);
    for (const Value& x : wrt) {
      if (!is_inexact(x.dtype())) fail("{}: {} has no gradient{}", name, x.type(), at_line(where));
    }
    return graph;
  }

  /// Throws where zeros would be the answer to another question than the user's.
  void check_in_use(const Values& of, const Values& wrt) const {
    for (const Value& x : wrt) {
      const detail::Node& node = detail::producer(x);
      if (node.extraction != detail::Node::Extraction::none) {
        fail(
            "{}: the {} to differentiate by has leaked from a body; differentiate inside the body, or by a value from "
            "outside it{}",
            name, x.type(), at_line(where));
      }
      const auto is_x = [&](const Value& y) { return Access::id(y) == Access::id(x); };
      if (is_source(node) || has_reader(x) || std::ranges::any_of(of, is_x)) continue;
      fail(
          "{}: nothing reads the {} to differentiate by, a new result of {}; use the very Value that the function was "
          "built from{}",
          name, x.type(), op_label(node.origin), at_line(where));
    }
  }

  /// The seeds with the very shapes of `values`. Where sizes have names, the run checks that they agree.
  Values fitted(Values seeds, const Values& values) const {
    require(seeds.size() == values.size(), "{}: there are {} seeds for {} values{}", name, seeds.size(), values.size(),
            at_line(where));
    for (size_t k = 0; k < seeds.size(); ++k) {
      const TensorType& type = values[k].type();
      detail::ids_in(values[k].graph(), {seeds[k]}, name);
      if (!detail::types_may_equal(seeds[k].type(), type)) {
        fail("{}: seed {} is {}, but its value is {}{}", name, k, seeds[k].type(), type, at_line(where));
      }
      if (seeds[k].shape() == type.shape) continue;
      seeds[k] = detail::reshaped(broadcast_to(seeds[k], type.shape), seeds[k].shape());
      seeds[k] = reshape(seeds[k], type.shape);
    }
    return seeds;
  }
};

Values or_zeros(Values derivatives, const Values& values) {
  for (size_t k = 0; k < values.size(); ++k) {
    if (!derivatives[k].defined()) derivatives[k] = zeros_like(values[k]);
  }
  return derivatives;
}

Values gradients_of(const ValueList& of, const Values& wrt, const ValueList& seeds) {
  const Request request{"grad", of.where};
  const CallerScope caller(request.checked_graph(of, wrt), of.where);
  Values given = seeds;
  for (size_t k = 0; k < of.size() && seeds.empty(); ++k) given.push_back(ones_like(of[k]));
  return or_zeros(backward_pass(of, wrt, request.fitted(given, of), Purpose::gradient), wrt);
}

}  // namespace

Values grad(const ValueList& of, const Values& wrt, const ValueList& seeds) {
  Request{"grad", of.where}.check_in_use(of, wrt);
  return gradients_of(of, wrt, seeds);
}

Values grad(const ValueList& of, const Parameters& wrt, const ValueList& seeds) {
  const Graph graph = Request{"grad", of.where}.checked_graph(of, {});
  Values reads;
  for (const Parameter& parameter : wrt) reads.push_back(graph.read(parameter, of.where));
  return gradients_of(of, reads, seeds);
}

// A gradient is linear in its seed, so its gradient with respect to that seed is the Jacobian times the tangent.
Values jvp(const Values& of, const ValueList& wrt, const ValueList& tangents) {
  const Request request{"jvp", wrt.where};
  const CallerScope caller(request.checked_graph(of, wrt), wrt.where);
  request.check_in_use(of, wrt);
  const Values seeds = or_zeros(Values(of.size()), of), directions = request.fitted(tangents, wrt);
  const Values gradients = or_zeros(backward_pass(of, wrt, seeds, Purpose::forward_mode), wrt);
  return or_zeros(backward_pass(gradients, seeds, directions, Purpose::gradient), of);
}

}  // namespace weft
