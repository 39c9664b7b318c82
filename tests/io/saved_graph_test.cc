#include "reread.h"

using namespace weft;
using namespace weft::testing;

namespace {

struct Cube {
  static constexpr auto signature = "cube(x) -> y";
  bool decomposes;

  TensorType infer(const TensorType& x) const { return x; }
  Value decompose(const Value& x) const { return decomposes ? x * x * x : Value(); }
};

// The example of docs/saved-graphs.md, which every later version must read.
constexpr const char* version_1 = R"({
  "sizes": [["multiply", 2, "n"]],
  "parameters": [{"name": "scale", "tensor": "scale"}],
  "nodes": [{"op": "input", "attributes": {"name": "x", "dtype": "float32", "shape": ["n", 2]}},
            {"op": "read", "parameter": 0},
            {"op": "multiply", "inputs": [[0, 0], [1, 0]]},
            {"op": "reshape", "inputs": [[2, 0]], "attributes": {"shape": [{"size": 0}]}}],
  "inputs": [[0, 0]], "outputs": [{"name": "y", "value": [3, 0]}], "inner": [], "updates": [], "effects": []})";

GraphModule load_text(const std::string& graph, const std::string& version = "1") {
  const Scratch scratch;
  save_safetensors(scratch / "file", {{"scale", Tensor::from<float>({2, 3})}},
                   {{"format", "weft-graph"}, {"version", version}, {"graph", graph}});
  return load_graph(scratch / "file");
}

}  // namespace

TEST_CASE("a saved training step goes on as the original does") {
  const Rng rng(1);
  const nn::Linear first(3, 8, rng), head(8, 1, rng);
  const nn::BatchNorm norm(8);
  const Value x = Graph().input("x", f32, {"batch", 3});
  const Value loss = mean(square(head(nn::Dropout(0.3, rng)(norm(first(x)))) - 1));
  const GraphModule step({x}, {{"loss", loss}}, optim::Adam(parameters(first, norm, head), {.lr = 0.1}).minimize(loss));
  Program original = program_of(step);
  const Tensor batch = rng.normal({16, 3});
  original(batch);

  Program copy = program_of(reread(step));
  for (int k = 0; k < 4; ++k) check_close(copy(batch)[0], original(batch)[0], 1e-6);
}

TEST_CASE("a saved graph keeps names, scopes, frozen parameters and complex128") {
  const Parameter trained(Tensor::full(c128, {2}, std::complex(1.0, 2.0)), "same"),
      held(Tensor::full(c128, {}, 3), "same");
  const Value x = Graph().input("a \"name\"\n", c128, {2});
  const NameScope scope(x.graph(), "block");
  const Value hidden = x * trained;
  const GraphModule loaded = reread({{x}, {{"y", hidden * held.frozen()}}, {}, {{"hidden", hidden}}});

  CHECK(loaded.input_names()[0] == "a \"name\"\n");
  check_mentions(to_string(loaded["hidden"]), {"block"});
  REQUIRE(loaded.parameters().size() == 1);
  check_close(loaded.parameters()[0].value(), trained.value(), 0);
  check_close(program_of(loaded)(Tensor::full(c128, {2}, 1))[0], Tensor::full(c128, {2}, std::complex(3.0, 6.0)), 0);
}

TEST_CASE("a user's op is saved as its decomposition, and needs one") {
  const Value x = Graph().input("x", f32, {});
  CHECK(program_of(reread({{x}, {{"y", apply_op(Cube{true}, {x})}}}))(Tensor::full(f32, {}, 2))[0].item<float>() == 8);
  check_mentions(error_of([&] { reread({{x}, {{"y", apply_op(Cube{false}, {x})}}}); }), {"cube", "decomposition"});
}

TEST_CASE("a saved graph keeps a custom gradient") {
  const Value x = Graph().input("x", f32, {"n"});
  const Values y = custom_gradient(
      x, [](const Value& a) { return round(a); }, [](const Backward& b) { return Gradients{2 * b.dout()}; });
  const GraphModule loaded = reread({{x}, {{"y", y[0]}}});
  const std::vector<Tensor> results =
      compile(loaded.inputs(), {loaded["y"], grad(loaded["y"], loaded["x"])})(Tensor::from<float>({1.25}));
  CHECK(results[0].item<float>() == 1);
  CHECK(results[1].item<float>() == 2);
}

TEST_CASE("a module applies like a layer, at other sizes") {
  const GraphModule module = load_text(version_1);
  const Value z = Graph().input("z", f32, {"rows", 2}), y = module({concat({z, z})})[0];
  CHECK(y.dim(0) == Dim("rows") * 4);
  const std::vector<Tensor> results =
      compile({z}, {y, grad(y, module.parameters()[0])})(Tensor::from<float>({1, 5}, {1, 2}));
  check_close(results[0], Tensor::from<float>({2, 15, 2, 15}), 0);
  check_close(results[1], Tensor::from<float>({2, 10}), 0);
  check_mentions(error_of([&] { module({y}); }), {"\"x\"", "was given"});
}

TEST_CASE("a faulty saved graph is refused with the cause") {
  const auto error_with = [](const std::string& old_text, const std::string& new_text) {
    std::string text = version_1;
    text.replace(text.find(old_text), old_text.size(), new_text);
    return error_of([&] { load_text(text); });
  };
  check_mentions(error_of([] { load_text(version_1, "3"); }), {"version 3"});
  check_mentions(error_of([] { load_text(std::string(version_1, 100)); }), {"parse error"});
  check_mentions(error_with("[[2, 0]]", "[[3, 0]]"), {"node 3", "no node 3"});
  check_mentions(error_with("[[2, 0]]", "[[2, 1]]"), {"no output 1"});
  check_mentions(error_with("\"reshape\"", "\"warp\""), {"no op \"warp\""});
  check_mentions(error_with("\"parameter\": 0", "\"parameter\": -1"), {"no parameter -1"});
  check_mentions(error_with("\"tensor\": \"scale\"", "\"tensor\": \"other\""), {"\"other\" is missing"});
  check_mentions(error_with("[\"n\", 2]", "[\"n\", 3]"), {"node 2", "multiply"});
  check_mentions(error_with("2, \"n\"]", "2, {\"size\": 0}]"), {"no size 0"});
  check_mentions(error_with("\"inputs\": [[0, 0]],", "\"inputs\": [],"), {"\"x\" is needed"});
}
