#include "request_nodes.h"

#include <algorithm>

#include "weft/autograd/trace.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/ops/builtin.h"

namespace weft::tool {
namespace {

using detail::integer_from;
using detail::Json;
using detail::list_from;
using detail::member;
using detail::nowhere;
using detail::text_from;

Json attributes_among(const std::string& op, const Json& node, const std::vector<std::string>& known) {
  Json attributes = node.value("attrs", Json::object());
  require(attributes.is_object(), "{}: \"attrs\" must be an object", op);
  for (const auto& [name, value] : attributes.items()) {
    require(std::ranges::count(known, name) > 0, "{}: it has no attribute \"{}\"", op, name);
  }
  return attributes;
}

VmapOptions vmap_options(const Json& node) {
  const Json attributes = attributes_among("vmap", node, {"in_axes", "out_axes"});
  const Json in_axes = attributes.value("in_axes", Json::array()),
             out_axes = attributes.value("out_axes", Json::array());
  VmapOptions options;
  for (const Json& axis : list_from(in_axes))
    options.in_axes.push_back(axis.is_null() ? std::nullopt : std::optional(integer_from(axis)));
  for (const Json& axis : list_from(out_axes)) options.out_axes.push_back(integer_from(axis));
  return options;
}

Values scanned(const Json& node, const Values& inputs, const GraphFunction& body) {
  const Json attributes = attributes_among("scan", node, {"states", "reverse"});
  const int64_t states = integer_from(member(attributes, "states"));
  const auto parted = [&](const Values& all) {
    require(states >= 0 && states <= std::ssize(all), "scan: {} values do not hold {} states", all.size(), states);
    return ScanResult{{all.begin(), all.begin() + states}, {all.begin() + states, all.end()}};
  };
  const auto [initial, sliced] = parted(inputs);
  const auto step = [&](const Values& state, const Values& slices) {
    return parted(body.call(detail::followed_by(state, slices)));
  };
  const auto [last, stacks] =
      scan(initial, sliced, step, {.reverse = detail::flag_from(attributes.value("reverse", Json(false)))}, nowhere);
  return detail::followed_by(last, stacks);
}

}  // namespace

void RequestNodes::define(const std::string& name, const Value& value) {
  require(values_.emplace(name, value).second, "the name \"{}\" is given twice", name);
}

void RequestNodes::add(const Json& nodes) {
  for (const Json& node : list_from(nodes)) {
    const std::string& op = text_from(member(node, "op"));
    const Values results = results_of(op, node);
    const Json::array_t& names = list_from(member(node, "outputs"));
    require(names.size() <= results.size(), "{}: it has {} outputs, not {}", op, results.size(), names.size());
    for (size_t k = 0; k < names.size(); ++k) define(text_from(names[k]), results[k]);
  }
}

Values RequestNodes::named(const Json& names) const {
  Values values;
  for (const Json& name : list_from(names)) values.push_back(name.is_null() ? Value() : find(name));
  return values;
}

Value RequestNodes::find(const Json& name) const {
  if (const auto found = values_.find(text_from(name)); found != values_.end()) return found->second;
  require(outer_ != nullptr, "there is no value named {}", name.dump());
  return outer_->find(name);
}

Values RequestNodes::results_of(const std::string& op, const Json& node) const {
  if (op == "grad" || op == "jvp" || op == "jacobian") return differentiate(op, node);
  if (op == "ctc_loss") {
    const Values x = named(member(node, "inputs"));
    require(x.size() == 4, "ctc_loss: it takes 4 inputs, not {}", x.size());
    return {ctc_loss({x[0], nowhere}, x[1], x[2], x[3],
                     integer_from(attributes_among(op, node, {"blank"}).value("blank", Json(0))))};
  }
  if (node.contains("bodies")) return with_bodies(op, node);
  return apply_all(graph_, detail::with_attributes(detail::builtin_ops()[op], node.value("attrs", Json::object())),
                   named(member(node, "inputs")), nowhere);
}

Values RequestNodes::differentiate(const std::string& op, const Json& node) const {
  const Values of = named(member(node, "of")), wrt = named(member(node, "wrt"));
  if (op == "jacobian") {
    require(of.size() == 1, "jacobian: it takes one value, not {}", of.size());
    return jacobian({of[0], nowhere}, wrt);
  }
  const Values seeds = node.contains("seeds") ? named(node["seeds"]) : Values();
  return op == "grad" ? grad({of, nowhere}, wrt, seeds) : jvp(of, {wrt, nowhere}, seeds);
}

Values RequestNodes::with_bodies(const std::string& op, const Json& node) const {
  const ValueList inputs(named(member(node, "inputs")), nowhere);
  detail::ids_in(graph_, inputs, op);
  const auto body = [&](const char* name) {
    return
        [this, &json = member(member(node, "bodies"), name)](const Values& arguments) { return call(json, arguments); };
  };
  if (op == "vmap") return vmap(inputs, body("body"), vmap_options(node));
  if (op == "scan") return scanned(node, inputs, body("body"));
  if (op == "while_loop") {
    return while_loop(inputs, body("condition"), body("body"),
                      {integer_from(member(attributes_among(op, node, {"max_steps"}), "max_steps"))});
  }
  require(op == "cond" && !inputs.empty(), "{}: only vmap, scan, while_loop, and cond with a predicate have bodies",
          op);
  attributes_among(op, node, {});
  const auto branch = [&](const char* name) {
    return [&, name] {
      // Each argument is a value of its own, by which the branch may differentiate.
      Values arguments;
      for (const Value& input : std::span(inputs).subspan(1))
        arguments.push_back(reshape({input, nowhere}, input.shape()));
      return body(name)(arguments);
    };
  };
  return cond({inputs[0], nowhere}, branch("then"), branch("otherwise"));
}

Values RequestNodes::call(const Json& body, const Values& arguments) const {
  const Json::array_t& names = list_from(member(body, "inputs"));
  require(names.size() == arguments.size(), "a body takes {} inputs, but is given {}", names.size(), arguments.size());
  RequestNodes inner(graph_, this);
  for (size_t i = 0; i < names.size(); ++i) inner.define(text_from(names[i]), arguments[i]);
  inner.add(member(body, "nodes"));
  return inner.named(member(body, "outputs"));
}

}  // namespace weft::tool
