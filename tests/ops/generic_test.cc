// What every op must do, tried on each row of the table of samples.
#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include <nlohmann/json.hpp>

#include "samples.h"
#include "testing.h"
#include "weft/core/kernel/kernel_table.h"
#include "weft/io/json.h"
#include "weft/ops/builtin.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// One op of a row.
struct Case {
  Op op;
  const Sample* sample;
  std::string title;
};

const std::vector<Case>& cases() {
  static const std::vector<Case> all = [] {
    std::vector<Case> found;
    for (const Sample& sample : samples()) {
      std::string json = sample.attributes;
      std::ranges::replace(json, '\'', '"');
      std::istringstream names(sample.ops);
      for (std::string name; names >> name;) {
        const Op op = detail::with_attributes(detail::builtin_ops()[name], detail::parse_json(json));
        found.push_back({op, &sample, to_string(op)});
      }
    }
    return found;
  }();
  return all;
}

enum class Dims { fixed, named };

/// The inputs of a graph, and a tensor for each.
struct Feed {
  Graph graph;
  Values inputs;
  std::vector<Tensor> point;

  Value add(const Tensor& tensor, Dims dims) {
    const std::string name = "x" + std::to_string(inputs.size());
    Shape shape = tensor.type().shape;
    for (size_t axis = 0; dims == Dims::named && axis < shape.size(); ++axis) {
      shape[axis] = name + "_" + std::to_string(axis);
    }
    point.push_back(tensor);
    return inputs.emplace_back(graph.input(name, tensor.dtype(), shape));
  }
};

Tensor drawn(const SampleInput& input, DType common, const Rng& rng) {
  const DType dtype = input.dtype.value_or(input.real ? real_dtype(common) : common);
  if (!is_inexact(dtype)) return rng.integers(input.sizes, std::lround(input.low), std::lround(input.high)).to(dtype);
  Tensor tensor = rng.uniform(input.sizes, input.low, input.high, dtype);
  for (int64_t row = 0; input.diagonal != 0 && row < tensor.count() / input.sizes.back(); ++row) {
    const int64_t place = row * input.sizes.back() + row % input.sizes.back();
    tensor.set(place, tensor.at(place).as<std::complex<double>>() + input.diagonal);
  }
  return tensor;
}

/// Applies the op to new inputs. Returns nothing if it refuses the dtype.
Values applied(const Case& c, DType dtype, Dims dims, Feed& feed) {
  const Rng rng(1);
  Values arguments;
  for (const SampleInput& input : c.sample->inputs) {
    // An input that is declared to have no gradient is a constant, so that gradcheck leaves it alone.
    const bool is_constant = c.op.signature().input(arguments.size()).role == detail::InputRole::constant;
    const Tensor tensor = drawn(input, dtype, rng);
    arguments.push_back(!input.present ? Value() : is_constant ? feed.graph.constant(tensor) : feed.add(tensor, dims));
  }
  try {
    return apply_all(feed.graph, c.op, arguments);
  } catch (const Error&) {
    return {};
  }
}

/// Runs gradcheck on each case that is differentiable in this dtype, and returns how many there were.
int check_gradients(DType dtype, Dims dims, const GradcheckOptions& options) {
  int checked = 0;
  for (const Case& c : cases()) {
    Feed feed;
    Values outputs = applied(c, dtype, dims, feed);
    outputs.resize(std::min(outputs.size(), c.sample->differentiable_outputs));
    if (std::ranges::none_of(feed.inputs, is_inexact, &Value::dtype)) continue;
    if (std::ranges::none_of(outputs, is_inexact, &Value::dtype)) continue;
    INFO(c.title, " in ", to_string(dtype));
    CHECK(gradcheck(feed.inputs, outputs, feed.point, options));
    ++checked;
  }
  return checked;
}

/// All cases go into one plan, because a device compiles each plan.
void compare_with_cpu(const std::string& backend, DType dtype) {
  Feed feed;
  Values outputs;
  std::vector<std::string> titles;
  for (const Case& c : cases()) {
    for (const Value& output : applied(c, dtype, Dims::fixed, feed)) outputs.push_back(output);
    titles.resize(outputs.size(), c.title);
  }
  const auto actual = compile(feed.inputs, outputs, {.backend = backend})(feed.point);
  const auto expected =
      compile(feed.inputs, outputs, {.backend = Backend::cpu, .optimizations = Optimizations::none()})(feed.point);
  for (size_t k = 0; k < outputs.size(); ++k) {
    INFO(titles[k], " in ", to_string(dtype), " on ", backend);
    const double tolerance = dtype == bf16 ? 2e-2 : dtype == f16 ? 2e-3 : dtype == f64 || dtype == c128 ? 1e-12 : 1e-5;
    check_close(actual[k], expected[k], is_inexact(actual[k].dtype()) ? tolerance : 0);
  }
}

}  // namespace

TEST_CASE("every registered op has a row of samples") {
  std::set<std::string> sampled;
  for (const Case& c : cases()) sampled.insert(c.op.name());
  for (const auto& entry : detail::builtin_ops().all()) {
    INFO("tests/ops/samples.cc has no row for ", entry.first);
    CHECK(sampled.contains(entry.first));
  }
}

TEST_CASE("the types that inference gives, with fixed and with named sizes, are those of the results") {
  for (const Case& c : cases()) {
    INFO(c.title);
    int accepted = 0;
    for (const DType dtype : all_dtypes) {
      Feed fixed, named;
      const Values known = applied(c, dtype, Dims::fixed, fixed);
      Values late = applied(c, dtype, Dims::named, named);
      REQUIRE(late.size() == known.size());
      if (known.empty()) continue;
      ++accepted;
      // Zeros of each inferred shape show what its expressions come to.
      for (size_t k = 0; k < known.size(); ++k) late.push_back(zeros_like(late[k]));
      const std::vector<Tensor> results = compile(named.inputs, late, {.backend = Backend::cpu})(named.point);
      for (size_t k = 0; k < results.size(); ++k) {
        CHECK(to_string(results[k].type()) == to_string(known[k % known.size()].type()));
      }
    }
    CHECK(accepted > 0);
  }
}

TEST_CASE("every differentiable op passes gradcheck to third order") {
  for (const Dims dims : {Dims::fixed, Dims::named}) {
    CHECK(check_gradients(f64, dims, {.order = 3, .backend = Backend::cpu}) > 130);
    CHECK(check_gradients(c128, dims, {.order = 3, .backend = Backend::cpu}) > 60);
  }
}

TEST_CASE("every differentiable op agrees with float64 in the narrower dtypes") {
  for (const DType dtype : {f32, f16, bf16, c64}) CHECK(check_gradients(dtype, Dims::fixed, {}) > 60);
}

TEST_CASE("every op is mapped without a loop over each of its inputs") {
  for (const Case& c : cases()) {
    INFO(c.title);
    Feed first;
    const Values expected = applied(c, f64, Dims::fixed, first);
    if (expected.empty() || first.inputs.empty()) continue;
    // Each input alone is mapped, over two copies of itself.
    for (size_t mapped = 0; mapped < first.inputs.size(); ++mapped) {
      const Value &input = first.inputs[mapped], &result = expected[0];
      const auto member = [&](const Value& own) {
        Values arguments = detail::values_of(first.graph, detail::producer(result).inputs);
        for (Value& x : arguments) x = x.defined() && detail::Access::id(x) == detail::Access::id(input) ? own : x;
        return apply_op(c.op, arguments);
      };
      Program program = compile(first.inputs, {vmap(stack({input, input}), member)[0], stack({result, result})});
      const std::vector<Tensor> results = program(first.point);
      check_close(results[0], results[1], 1e-12);
      CHECK(program.plan(first.point).fallbacks.empty());
    }
  }
}

TEST_CASE("every backend agrees with unoptimized cpu") {
  for (const auto& entry : detail::KernelTable::of(default_kernels()).backends) {
    const detail::BackendDef& backend = entry.second;
    if (backend.describe_devices != nullptr && backend.describe_devices().empty()) {
      MESSAGE("skipped: there is no device for the backend ", backend.name);
      continue;
    }
    const bool on_host = backend.kernels_of == Backend::cpu || backend.fallback_is_free;
    for (const DType dtype : all_dtypes) {
      if (on_host || dtype == f32) compare_with_cpu(backend.name, dtype);
    }
  }
}
