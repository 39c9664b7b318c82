
#include <random>
#include <set>

#include "io/reread.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

using V = const Value&;

/// What `vmap` must equal: the function called on each member in turn.
Values member_by_member(const Values& inputs, const GraphFunction& function, int64_t count) {
  std::vector<Values> columns;
  for (int64_t member = 0; member < count; ++member) {
    Values arguments;
    for (V input : inputs) arguments.push_back(select(input, 0, member));
    const Values results = function.call(arguments);
    columns.resize(results.size());
    for (size_t k = 0; k < results.size(); ++k) columns[k].push_back(results[k]);
  }
  Values stacks;
  for (const Values& column : columns) stacks.push_back(stack(column));
  return stacks;
}

/// Compares the results, and two orders of derivatives by the inputs and by `shared`, with named and fixed members.
void check_as_loop(const std::vector<Tensor>& tensors, const GraphFunction& function, const Parameters& shared = {},
                   const std::vector<std::string>& fallbacks = {}) {
  const int64_t count = tensors[0].sizes()[0];
  const auto program = [&](const Dim& members, bool loops) {
    const Graph graph;
    Values inputs, wrt;
    for (const Tensor& tensor : tensors) {
      Shape shape = tensor.type().shape;
      shape[0] = members;
      inputs.push_back(graph.input("x" + std::to_string(inputs.size()), tensor.dtype(), shape));
      if (is_inexact(tensor.dtype())) wrt.push_back(inputs.back());
    }
    for (const Parameter& parameter : shared) wrt.push_back(graph.read(parameter));
    Values outputs = loops ? member_by_member(inputs, function, count) : vmap(inputs, function), latest = outputs;
    for (int order = 0; order < 2; ++order) {
      for (Value& value : latest) value = sin(value);
      latest = grad(latest, wrt);
      outputs.insert(outputs.end(), latest.begin(), latest.end());
    }
    return compile(inputs, outputs);
  };
  const std::vector<Tensor> expected = program(count, true)(tensors);
  for (const Dim& members : {Dim(count), Dim("members")}) {
    Program mapped = program(members, false);
    const std::vector<Tensor> got = mapped(tensors);
    for (size_t k = 0; k < got.size(); ++k) check_close(got[k], expected[k], 1e-9);
    CHECK(mapped.plan(tensors).fallbacks == fallbacks);
  }
}

Tensor drawn(const Sizes& sizes, uint64_t seed = 0) { return Rng(seed).uniform(sizes, -1, 1, f64); }

/// A user's op that has a kernel and a rule, and no decomposition.
struct Cubed {
  static constexpr auto signature = "cubed(x) -> y";
  TensorType infer(const TensorType& x) const { return x; }
  Gradients gradient(const Backward& b) const { return {3 * b.dout() * b.output() / b.input()}; }
};

/// A user's op whose rule differs from its decomposition's.
struct Reversed {
  static constexpr auto signature = "reversed(x, weight) -> y";
  TensorType infer(const TensorType& x, const TensorType& /*weight*/) const { return x; }
  Gradients gradient(const Backward& b) const { return {-b.dout() * b.input(1), 2 * b.dout() * b.input(0)}; }
  Value decompose(V x, V weight) const { return x * weight; }
};

/// One random step from a matrix of 3 x 4 to another. `other` is mapped or shared.
Value random_step(std::mt19937_64& choices, V x, V other, V index) {
  const auto image = [](V matrix) { return reshape(matrix, {1, 2, 2, 3}); };
  const std::vector<std::function<Value()>> steps{
      [&] { return tanh(x * other); },
      [&] { return add(x, select(other, 1, 0), 0); },
      [&] { return x - mean(other, 0); },
      [&] { return matmul(matmul(x, other, {.transpose_y = true}), other) / 4; },
      [&] { return x + matmul(select(x, 1, 1), other); },
      [&] { return linear(linear(x, other, select(x, 1, 0)), transpose(other)) / 4; },
      [&] { return softmax(x + other, 0) + layer_norm(x, select(other, 0, 1)); },
      [&] { return cumsum(flip(x, {1}), 0) / 2; },
      [&] { return gather(x, index, 0) * gather(other, index, 0); },
      [&] { return index_add(x, index, other); },
      [&] {
        return concat({slice(x, 1, {}, {.axis = 1}), slice(other, 0, 1, {.axis = 1})}, 1);
      },
      [&] { return where(x > other, sqrt(x - other + 0.1), x); },
      [&] { return attention(x, other, x, {.causal = true}); },
      [&] { return solve(matmul(x, x, {.transpose_y = true}) + eye(x.graph(), 3, f64), other); },
      [&] {
        return reshape(slice(conv2d(image(x), reshape(other, {2, 2, 1, 3}), {}, {.padding = {0, 1}}), 0, 1), {3, 4});
      },
      [&] {
        return x + tile(reshape(max_pool2d(image(other * x), {2, 1}), {3, 2}), {1, 2});
      },
      [&] { return grad(sum(sin(x * other)), x); },
      [&] {
        return cond(
            sum(x) > 0, [&] { return log(sum(x) + 1e-3) * other / 4; }, [&] { return cos(x); });
      },
      [&] {
        return scan(select(other, 0, 0), x,
                    [](const Values& s, const Values& row) {
                      return ScanResult{{sin(s[0] + row[0])}, {s[0]}};
                    })
            .outputs[0];
      },
      [&] {
        return while_loop(
            x, [](V y) { return norm(y) > 1; }, [&](V y) { return 0.6 * y + 0.05 * sin(other); }, {50})[0];
      },
      [&] {
        return vmap({x, other}, [&](V a, V b) { return a * sum(b * select(x, 1, 0)); }, {{1, 1}, {1}})[0];
      },
  };
  return steps[choices() % steps.size()]();
}

}  // namespace

TEST_CASE("random graphs agree under vmap with a loop over the members") {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    const Parameter weight(drawn({3, 4}, seed));
    const auto function = [&](V first, V own, V places) {
      std::mt19937_64 choices(seed);
      const Graph graph = first.graph();
      Value x = first;
      for (int step = 0; step < 4; ++step) {
        const Value other = choices() % 2 == 0 ? own : graph.read(weight);
        const Value index = choices() % 2 == 0 ? places : graph.constant(Tensor::from<int64_t>({2, -1, 0}));
        x = random_step(choices, x, other, index);
      }
      return Values{x, grad(sum(square(x)), weight)};
    };
    check_as_loop({drawn({3, 3, 4}, seed + 100), drawn({3, 3, 4}, seed + 200), Rng(seed).integers({3, 3}, -3, 3)},
                  function, {weight});
  }
}

TEST_CASE("vmap keeps users' rules, and loops over an op that has only a kernel") {
  const Parameter weight(drawn({2}));
  check_as_loop({drawn({3, 2})}, [&](V x) { return apply_to_operands(Reversed{}, {x, weight}); }, {weight});
  const auto straight_through = [](V x) {
    return custom_gradient(
        x, [](V a) { return round(3 * a); }, [](const Backward& b) { return Gradients{b.dout() * b.input()}; });
  };
  check_as_loop({drawn({3, 2})}, straight_through);

  default_kernels().add("cubed", Backend::cpu, Layout::row_major, {f64}, {[](KernelSetup& setup) -> Launch {
                          return [count = setup.outputs[0].count()](const KernelCall& call) {
                            for (int64_t i = 0; i < count; ++i)
                              call.output<double>()[i] = std::pow(call.input<double>(0)[i], 3);
                          };
                        }});
  check_as_loop({drawn({3, 2})}, [](V x) { return apply_op(Cubed{}, {x}); }, {}, {"vmap:cubed"});
}

TEST_CASE("vmap runs an ensemble, and differentiates through an inner step") {
  const nn::Linear layer(3, 2, Rng(0));
  const Graph graph;
  const Value x = graph.constant(Rng(1).normal({5, 3})), weights = graph.constant(Rng(2).normal({4, 2, 3}));
  const auto with = [&](V weight) { return with_weights({layer.weight}, {weight}, [&] { return layer(x); }); };
  check_close(evaluate(vmap(weights, with)[0]), evaluate(member_by_member({weights}, with, 4)[0]));

  const auto adapted_loss = [&](V targets) {
    const Value step = graph.read(layer.weight) - 0.1 * grad(mse_loss(layer(x), targets), layer.weight);
    return mse_loss(with(step), targets);
  };
  const Value tasks = graph.constant(Rng(3).normal({4, 5, 2}));
  check_close(evaluate(grad(vmap(tasks, adapted_loss)[0], layer.weight)),
              evaluate(grad(member_by_member({tasks}, adapted_loss, 4)[0], layer.weight)));
}

TEST_CASE("each member draws its own numbers, and its gradient sees them") {
  const Rng rng(0);
  const Value x = ones(Graph(), {3, 2, 40});
  const auto drop = [&](V row) {
    const Value y = dropout(row, 0.5, rng);
    return Values{y, grad(y, row), random_permutation(row.graph(), rng, 40)};
  };
  Program program = compile({}, vmap(x, [&](V rows) { return vmap(rows, drop); }));
  std::set<std::vector<double>> distinct;
  for (int run = 0; run < 2; ++run) {
    const std::vector<Tensor> results = program();
    check_close(results[1], results[0], 0);
    for (const Tensor& result : {results[0], results[2]}) {
      const std::vector<double> all = result.to_vector<double>();
      for (int64_t row = 0; row < 6; ++row) distinct.emplace(all.begin() + 40 * row, all.begin() + 40 * (row + 1));
    }
  }
  CHECK(distinct.size() == 24);
}

TEST_CASE("vmap takes no members") {
  const Value x = Graph().input("x", f32, {"n", 2});
  const auto function = [](V row) {
    const Value root = cond(
        sum(row) > 0, [&] { return sqrt(row); }, [&] { return row; });
    return while_loop(
        root, [](V y) { return sum(y) > 1; }, [](V y) { return y / 2; }, {9});
  };
  const Value y = vmap(x, function)[0];
  CHECK(compile({x}, {y, grad(y, x)})(Tensor(f32, {0, 2}))[1].sizes() == Sizes{0, 2});
}

TEST_CASE("a saved graph keeps what vmap has wrapped") {
  const Value x = Graph().input("x", f64, {"n", 2});
  const Value y = vmap(x, [](V row) { return apply_op(Reversed{}, {row, sin(row)}); })[0];
  const GraphModule loaded = reread({{x}, {{"y", y}}});
  check_close(compile(loaded.inputs(), {grad(loaded["y"], loaded["x"])})(drawn({3, 2}))[0],
              compile({x}, {grad(y, x)})(drawn({3, 2}))[0]);
}

TEST_CASE("vmap names what is wrong") {
  const Graph graph;
  const Value x = graph.input("x", f32, {"n", 3}), y = graph.input("y", f32, {"m", 3});
  const auto plus = [](V a, V b) { return a + b; };
  check_mentions(error_of([&] {
                   vmap({x, y}, plus, {.in_axes = {0}});
                 }),
                 {"vmap", "1 in_axes for 2 inputs", "vmap_test.cc"});
  check_mentions(error_of([&] {
                   vmap({x, y}, plus, {.in_axes = {std::nullopt, std::nullopt}});
                 }),
                 {"vmap", "no input"});
  check_mentions(error_of([&] { vmap({x, y}, plus, {.out_axes = {2}}); }), {"vmap", "axis 2"});
  check_mentions(error_of([&] {
                   compile({x, y}, vmap({x, y}, plus))(Tensor(f32, {2, 3}), Tensor(f32, {1, 3}));
                 }),
                 {"vmap"});
  const nn::BatchNorm norm(1);
  check_mentions(error_of([&] { vmap(x, [&](V row) { return norm(unsqueeze(row, {1})); }); }),
                 {"vmap", "may not update"});
  // An index that is too large must not reach the next member's row.
  const Value rows = ones(graph, {2, 3}), places = graph.constant(Tensor::from<int64_t>({3, 0}));
  check_mentions(error_of([&] {
                   evaluate(vmap({rows, places}, [](V row, V at) { return gather(row, at); })[0]);
                 }),
                 {"gather", "3"});
}
