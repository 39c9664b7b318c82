// Finds the shape of a hanging chain with Ipopt, which gets its sparse derivatives from Weft.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>

#include <IpIpoptApplication.hpp>
#include <IpTNLP.hpp>

#include <weft/weft.h>

#include "common/command_line.h"

using namespace weft;

namespace {

// The chain's ends hang at (0, 0) and (1, 0).
constexpr double chain_length = 2;

/// The unknowns are the x and y of each joint. The chain lies as low as it can, while each link keeps its length.
struct Model {
  Graph graph;
  Value joints, objective, constraints;

  explicit Model(int64_t links) : joints(graph.input("joints", f64, {2 * (links - 1)})) {
    const Value ends = graph.constant(Tensor::from<double>({0, 0, 1, 0}, {2, 2}));
    const Value points = concat({slice(ends, 0, 1), reshape(joints, {-1, 2}), slice(ends, 1, 2)});
    const Value steps =
        (slice(points, 1, links + 1) - slice(points, 0, links)) * (static_cast<double>(links) / chain_length);
    objective = sum(select(points, 1, 1));
    constraints = sum(square(steps), 1) - 1;
  }
};

class Chain : public Ipopt::TNLP {
  using Index = Ipopt::Index;

 public:
  explicit Chain(const Model& model)
      : Chain(model, model.graph.input("factor", f64, {}),
              model.graph.input("multipliers", f64, model.constraints.shape())) {}

  const SparseDerivative jacobian, hessian;
  std::vector<double> solution;

  bool get_nlp_info(Index& n, Index& m, Index& in_jacobian, Index& in_hessian, IndexStyleEnum& style) override {
    n = static_cast<Index>(jacobian.pattern.columns);
    m = static_cast<Index>(jacobian.pattern.rows);
    in_jacobian = static_cast<Index>(jacobian.pattern.row_indices.size());
    in_hessian = static_cast<Index>(hessian.pattern.row_indices.size());
    style = C_STYLE;
    return true;
  }

  bool get_bounds_info(Index n, double* low, double* high, Index m, double* least, double* most) override {
    std::fill_n(low, n, -1e20);
    std::fill_n(high, n, 1e20);
    std::fill_n(least, m, 0);
    std::fill_n(most, m, 0);
    return true;
  }

  bool get_starting_point(Index n, bool /*x*/, double* x, bool /*z*/, double* /*low*/, double* /*high*/, Index m,
                          bool /*lambda*/, double* /*multipliers*/) override {
    for (Index i = 0; i < n; i += 2) {
      x[i] = (i / 2.0 + 1) / m;
      x[i + 1] = -0.8 * std::sin(std::numbers::pi * x[i]);
    }
    return true;
  }

  bool eval_f(Index /*n*/, const double* x, bool /*is_new*/, double& value) override {
    return call(objective_, x, &value);
  }
  bool eval_grad_f(Index /*n*/, const double* x, bool /*is_new*/, double* values) override {
    return call(gradient_, x, values);
  }
  bool eval_g(Index /*n*/, const double* x, bool /*is_new*/, Index /*m*/, double* values) override {
    return call(constraints_, x, values);
  }

  bool eval_jac_g(Index /*n*/, const double* x, bool /*is_new*/, Index /*m*/, Index /*count*/, Index* rows,
                  Index* columns, double* values) override {
    return values == nullptr ? list(jacobian.pattern, rows, columns) : call(jacobian_, x, values);
  }

  bool eval_h(Index /*n*/, const double* x, bool /*is_new*/, double factor, Index /*m*/, const double* multipliers,
              bool /*are_new*/, Index /*count*/, Index* rows, Index* columns, double* values) override {
    if (values == nullptr) return list(hessian.pattern, rows, columns);
    hessian_.call({x, &factor, multipliers}, {values});
    return true;
  }

  void finalize_solution(Ipopt::SolverReturn /*status*/, Index n, const double* x, const double* /*low*/,
                         const double* /*high*/, Index /*m*/, const double* /*constraints*/,
                         const double* /*multipliers*/, double /*value*/, const Ipopt::IpoptData* /*data*/,
                         Ipopt::IpoptCalculatedQuantities* /*quantities*/) override {
    solution.assign(x, x + n);
  }

 private:
  Chain(const Model& m, const Value& factor, const Value& multipliers)
      : jacobian(sparse_jacobian(m.constraints, m.joints)),
        hessian(sparse_hessian(factor * m.objective + sum(multipliers * m.constraints), m.joints,
                               {.lower_triangle = true})),
        objective_(compile({m.joints}, {m.objective})),
        gradient_(compile({m.joints}, {grad(m.objective, m.joints)})),
        constraints_(compile({m.joints}, {m.constraints})),
        jacobian_(compile({m.joints}, {jacobian.values})),
        hessian_(compile({m.joints, factor, multipliers}, {hessian.values})) {}

  /// False makes Ipopt try a nearer point.
  static bool call(Program& program, const double* x, double* values) {
    try {
      program.call({x}, {values});
      return true;
    } catch (const NumericalError&) {
      return false;
    }
  }

  static bool list(const SparsePattern& pattern, Index* rows, Index* columns) {
    std::ranges::copy(pattern.row_indices, rows);
    std::ranges::copy(pattern.column_indices, columns);
    return true;
  }

  Program objective_, gradient_, constraints_, jacobian_, hessian_;
};

/// How far a catenary of that length hangs down.
double catenary_sag() {
  double a = 0.25;
  for (int step = 0; step < 100; ++step) a = 0.5 / std::asinh(chain_length / 2 / a);
  return a * (std::cosh(0.5 / a) - 1);
}

void solve_chain(int64_t links) {
  require(links >= 4 && links <= 100'000, "the chain needs 4 to 100,000 links");
  const Ipopt::SmartPtr<Chain> chain = new Chain(Model(links));
  std::printf("the Jacobian has %zu entries and takes %ld directions; the Hessian has %zu and takes %ld\n",
              chain->jacobian.pattern.row_indices.size(), chain->jacobian.colours,
              chain->hessian.pattern.row_indices.size(), chain->hessian.colours);
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> solver = IpoptApplicationFactory();
  solver->Options()->SetIntegerValue("print_level", 0);
  solver->Options()->SetStringValue("sb", "yes");
  require(solver->Initialize("") == Ipopt::Solve_Succeeded, "Ipopt does not start");
  const Ipopt::ApplicationReturnStatus status = solver->OptimizeTNLP(GetRawPtr(chain));
  require(status == Ipopt::Solve_Succeeded, "Ipopt ended with status {}", static_cast<int>(status));
  std::printf("it sags by %.5f, and a catenary by %.5f\n", -std::ranges::min(chain->solution), catenary_sag());
}

}  // namespace

int main(int argc, char** argv) {
  int64_t links = 200;
  return example::run(argc, argv, "Finds the shape of a hanging chain with Ipopt",
                      {{"--links", &links, "The chain's links"}}, [&] { solve_chain(links); });
}
