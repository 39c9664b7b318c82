// Seeing inside: printed graphs and plans, DOT, profiles and the trap for NaN.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

struct Model {
  Graph graph;
  Parameter weight{Tensor::full(f32, {3, 2}, 1), "weight"};
  Value x = graph.input("x", f32, {"batch", 2}), y;

  explicit Model(const std::string& name = "inner") {
    const NameScope outer(graph, "outer"), inner(graph, name);
    y = softmax(linear(x, weight));
  }
};

CompileOptions op_by_op() { return {.backend = Backend::cpu, .optimizations = {.scalars = false}}; }

Tensor floats(const std::vector<float>& numbers) { return Tensor::from(numbers); }

std::string trapped(const Value& x, const Value& y, const Tensor& input) {
  return error_of([&] { compile({x}, {y}, {.trap_non_finite = true})(input); });
}

}  // namespace

TEST_CASE("a graph prints one node a line, with its scope, and a value prints only what it needs") {
  const Model model;
  const Value dx = grad(-model.y, model.x);
  CHECK(to_string(model.y) ==
        "%0: f32[batch, 2] = input \"x\"\n"
        "%1: f32[3, 2] = read \"weight\"  # outer/inner\n"
        "%2: f32[batch, 3] = linear(%0, %1, none)  # outer/inner\n"
        "%3: f32[batch, 3] = softmax{axis=-1}(%2)  # outer/inner\n");
  check_mentions(to_string(model.graph), {"= neg(%3)\n", "softmax_grad", "# outer/inner, gradient of softmax"});
}

TEST_CASE("a plan prints its kernels and scopes") {
  const Model model;
  const PlanSummary plan = compile({model.x}, {model.y}, op_by_op()).plan({Tensor(f32, {5, 2})});
  check_mentions(to_string(plan), {"(linear, cpu, ", "float32)", "f32[5, 3]", "outer/inner"});
}

TEST_CASE("a loop prints its body, in a graph and in a plan") {
  const Value x = Graph().input("x", f32, {2});
  const auto body = [](const Values& state, const Values&) { return ScanResult{{sin(state[0])}}; };
  const Value y = scan(x, {}, body, {.length = 9}).state[0];
  check_mentions(to_string(y), {"length=9", "\n  body(%0, %1) -> %2, ", "\n    %2: f32[2] = sin(%0)\n"});
  check_mentions(compile({x}, {y}, op_by_op()).plan({Tensor(f32, {2})}).text,
                 {"(scan, cpu, ", "\n    %", "(sin, cpu, "});
}

TEST_CASE("DOT has a node for each op, an edge for each input and a cluster for each scope") {
  const Model model;
  CHECK(to_dot({model.y}) == R"(digraph weft {
  node [shape=box];
  n0 [label="input \"x\"\nf32[batch, 2]"];
subgraph cluster_0 {
  label="outer/inner";
  n1 [label="read \"weight\"\nf32[3, 2]"];
  n2 [label="linear\nf32[batch, 3]"];
  n3 [label="softmax{axis=-1}\nf32[batch, 3]"];
}
  n0 -> n2;
  n1 -> n2;
  n2 -> n3;
}
)");
}

TEST_CASE("a user's text stays text in DOT and in a trace") {
  const std::string name = "a\"]; {} \\N &lt;\n";
  const Model model(name);
  check_mentions(to_dot({model.y}), {R"(label="outer/a\"]; {} \\N &amp;lt;\n";)"});
  const Profile profile = compile({model.x}, {model.y}).profile({Tensor(f32, {5, 2})}, 1);
  CHECK(nlohmann::json::parse(profile.chrome_trace())["traceEvents"][0]["args"]["scope"] == "outer/" + name);
}

TEST_CASE("a profile has an event for each instruction of each run, as a table and as a trace") {
  const Model model;
  const Profile profile = compile({model.x}, {grad(model.y, model.x)}, op_by_op()).profile({Tensor(f32, {5, 2})}, 3);
  CHECK(std::ranges::count(profile.events, "gradient of linear", &Profile::Event::op) == 3);
  check_mentions(profile.table(), {"us/run", "gradient of softmax", "(linear, ", "in all"});

  const nlohmann::json events = nlohmann::json::parse(profile.chrome_trace())["traceEvents"];
  REQUIRE(events.size() == profile.events.size());
  double previous = 0;
  for (const nlohmann::json& event : events) {
    CHECK(event["ph"] == "X");
    CHECK(event["dur"].get<double>() >= 0);
    CHECK(event["ts"].get<double>() >= std::exchange(previous, event["ts"].get<double>()));
  }
}

TEST_CASE("the trap names the first op that makes a NaN or an infinity, and its line") {
  for (const DType dtype : {f32, f64, f16, bf16, c64}) {
    const Graph g;
    const Value x = g.input("x", dtype, {2});
    const NameScope scope(g, "head");
    const std::string line = "inspect_test.cc:" + std::to_string(__LINE__ + 1);
    const Value inner = log(x - 1);
    check_mentions(trapped(x, sum(exp(inner)), floats({2, 1}).to(dtype)), {"log: element 1", "inf", "in head", line});
    CHECK(trapped(x, inner, floats({2, 3}).to(dtype)) == "no error");
  }
}

TEST_CASE("the trap names an input, a gradient and a decomposed op as the user wrote them") {
  const Graph g;
  const Value x = g.input("x", f32, {2});
  check_mentions(trapped(x, x + 1, floats({1, NAN})), {"\"x\"", "nan"});
  check_mentions(trapped(x, grad(2 * sqrt(x), x), floats({1, 0})), {"gradient of sqrt", "inf"});
  check_mentions(trapped(x, rsqrt(x), floats({1, 0})), {"rsqrt: "});
}

TEST_CASE("the trap lets a mask's infinity pass, and a trapped run changes no parameter") {
  const Graph g;
  const Value x = g.input("x", f32, {2}), rows = unsqueeze(x, {1});
  CHECK(trapped(x, grad(attention(rows, rows, rows, {.causal = true}), x), floats({1, 2})) == "no error");
  CHECK(trapped(x, grad(softmax(where(x > 1, x, -INFINITY)), x), floats({1, 2})) == "no error");

  const Parameter total(floats({1, 1}));
  Program step = compile({x}, {}, {.updates = assign(total, total / x), .trap_non_finite = true});
  check_mentions(error_of([&] { step(floats({2, 0})); }), {"divide"});
  check_close(total.value(), floats({1, 1}), 0);
}
