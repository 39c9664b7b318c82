#include <cstdlib>

#include "scratch.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// Builds and runs a program whose `main` has these statements, and tells whether it returned 0.
bool c_succeeds(const Scratch& folder, const std::string& stem, const std::string& statements) {
  folder.write("main.c", "#include \"" + stem + ".h\"\nint main(void) {\n" + statements + "\n}\n");
  const std::string command = "cd '" + folder / "" + "' && cc -std=c99 -pedantic -Wall -Werror -O2 *.c -lm && ./a.out";
  return std::system(command.c_str()) == 0;  // NOLINT(concurrency-mt-unsafe, bugprone-command-processor)
}

struct OnlyKernel {
  static constexpr auto signature = "only_kernel(x) -> y";
  TensorType infer(const TensorType& x) const { return x; }
};

}  // namespace

TEST_CASE("users' names become valid and distinct identifiers") {
  const Graph graph;
  const Value a = graph.input("a.b", f32, {"batch"}), b = graph.input("A b", f32, {}),
              c = graph.input("*/ #error größe\n", f32, {});
  const Parameter first(Tensor::full(f32, {}, 2), "int"), second(Tensor::full(f32, {}, 3), "int");
  const Scratch folder;
  save_c(folder / "9 lives.c", {{a, b, c}, {{"w", a * first + b * second + c}}}, {{{"batch", 2}}});
  CHECK(c_succeeds(folder, "9 lives", R"(static model_9_lives_workspace w;
    const float a[MODEL_9_LIVES_IN_A_B_COUNT] = {1, 2}, b = 10, c = 100;
    float y[MODEL_9_LIVES_OUT_W_COUNT];
    return model_9_lives_run(&model_9_lives_initial_state, &w, a, &b, &c, y) != 0 || y[1] != 134;)"));
}

TEST_CASE("exported C reports a failure, and then leaves the state alone") {
  const Graph graph;
  const Value a = graph.input("a", f64, {1, 1}), i = graph.input("i", i64, {});
  const Parameter total(Tensor(f64, {1}), "total");
  const Value root = gather(cholesky(a), i);
  const Scratch folder;
  save_c(folder / "m.c", {{a, i}, {{"root", root}}, assign(total, total + root)});
  CHECK(c_succeeds(folder, "m", R"(static m_workspace w;
    m_state s = m_initial_state;
    const double four = 4, negative = -1;
    const int64_t zero = 0, one = 1;
    double y;
    return m_run(&s, &w, &four, &zero, &y) != M_OK || m_run(&s, &w, &four, &one, &y) != M_BAD_INDEX ||
           m_run(&s, &w, &negative, &zero, &y) != M_NUMERICAL_FAILURE || s.p_total[0] != 2;)"));
}

TEST_CASE("what C cannot do is refused by name, and writes nothing") {
  const Graph graph;
  const Value x = graph.input("x", f32, {"n"});
  const Scratch folder;
  const auto refusal = [&](const Value& y, const CExportOptions& options = {{{"n", 2}}}) {
    return error_of([&] { save_c(folder / "m.c", {{x}, {{"y", y}}}, options); });
  };
  check_mentions(refusal(real(exp(complex(x, x)))), {"complex", "cannot be exported", "c_export_test.cc"});
  check_mentions(refusal(cast(cast(x, f16), f32)), {"cast", "float16"});
  check_mentions(refusal(apply_op(OnlyKernel{}, {x})), {"only_kernel", "cannot be exported"});
  check_mentions(refusal(x, {}), {"\"n\" needs a number"});
  check_mentions(refusal(x, {{{"n", 2}, {"m", 2}}}), {"no input has a size \"m\""});
  CHECK(std::filesystem::is_empty(folder / ""));
}
