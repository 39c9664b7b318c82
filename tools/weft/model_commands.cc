#include <algorithm>
#include <chrono>
#include <iomanip>
#include <ostream>

#include "commands.h"
#include "weft/core/graph/print.h"
#include "weft/core/plan/computation.h"
#include "weft/io/file.h"
#include "weft/io/tensors/npy.h"

namespace weft::tool {
namespace {

using detail::message;

/// The nodes that a run needs.
std::vector<const detail::Node*> nodes_of(const GraphModule& model) {
  const detail::GraphData& data = detail::Access::data(model.graph());
  const auto computation = detail::Computation::of(model.inputs(), model.outputs(), model.updates());
  const std::vector<bool> needed = reachable(data, computation.roots(), detail::Follow::data_inputs);
  std::vector<const detail::Node*> nodes;
  for (size_t n = 0; n < needed.size(); ++n) {
    if (needed[n]) nodes.push_back(&data.nodes[n]);
  }
  return nodes;
}

/// The parameters that a run reads, but no gradient reaches: frozen weights, statistics and an optimizer's state.
Parameters untrained(const GraphModule& model) {
  const Parameters trained = model.parameters();
  Parameters others;
  for (const detail::Node* node : nodes_of(model)) {
    const auto* read = node->op.get_if<detail::ReadOp>();
    if (read != nullptr && std::ranges::count(trained, read->parameter) == 0) others.push_back(read->parameter);
  }
  return others;
}

std::string amount_of(const Parameters& parameters) {
  int64_t elements = 0;
  for (const Parameter& parameter : parameters) elements += parameter.type().count().value();
  return message("{} elements in {} tensors", elements, parameters.size());
}

void show_summary(std::ostream& out, const GraphModule& model) {
  std::map<std::string, int64_t> ops;
  for (const detail::Node* node : nodes_of(model)) {
    if (!is_source(*node)) ++ops[node->op.name()];
  }
  std::vector<std::string> counts;
  counts.reserve(ops.size());
  for (const auto& [op, count] : ops) counts.push_back(message("{} {}", count, op));

  for (const std::string& name : model.input_names()) out << message("input {}: {}\n", name, model[name].type());
  for (const std::string& name : model.output_names()) out << message("output {}: {}\n", name, model[name].type());
  out << message("parameters: {}\n", amount_of(model.parameters()));
  if (const Parameters kept = untrained(model); !kept.empty()) out << message("not trained: {}\n", amount_of(kept));
  if (const size_t count = model.updates().writes().size(); count > 0) out << message("updates: {}\n", count);
  out << message("ops: {}\n", detail::join(counts));
}

Values roots_of(const GraphModule& model) {
  Values roots = model.outputs();
  for (const Updates::Write& write : model.updates().writes()) roots.push_back(write.value);
  return roots;
}

double milliseconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

void show_model(std::ostream& out, const GraphModule& model, Listing listing) {
  if (listing == Listing::summary) show_summary(out, model);
  if (listing == Listing::nodes) out << to_string(model.graph());
  if (listing == Listing::dot) out << to_dot(roots_of(model));
  for (const Parameter& parameter : listing == Listing::parameters ? model.parameters() : Parameters()) {
    out << message("{}: {}\n", parameter.name(), parameter.type());
  }
  if (listing != Listing::values) return;
  for (const auto& [name, value] : model.inner()) out << message("{}: {}\n", name, value.type());
  for (const std::string& name : model.output_names()) out << message("{}: {}\n", name, model[name].type());
}

void run_model(std::ostream& out, const GraphModule& model, const std::vector<Tensor>& inputs, CompileOptions options,
               const std::string& results) {
  const std::vector<std::string>& names = model.output_names();
  const bool is_npy = has_extension(results, ".npy");
  require(results.empty() || is_npy || has_extension(results, ".safetensors"), "{} must end in .npy or .safetensors",
          results);
  require(!is_npy || names.size() == 1,
          "an npy file holds one tensor: choose one of {} with --value, or write a .safetensors file", names);

  options.updates = model.updates();
  const std::vector<Tensor> tensors = compile(model.inputs(), model.outputs(), options)(inputs);
  if (is_npy) return save_npy(results, tensors[0]);
  NamedTensors named;
  for (size_t k = 0; k < names.size(); ++k) {
    if (results.empty()) out << message("{}: {}\n", names[k], tensors[k]);
    named.emplace(names[k], tensors[k]);
  }
  if (!results.empty()) save_safetensors(results, named);
}

bool check_model(std::ostream& out, const GraphModule& model, const std::vector<Tensor>& inputs,
                 GradcheckOptions options) {
  options.parameters = model.parameters();
  const GradcheckResult result = gradcheck(model.inputs(), model.outputs(), inputs, options);
  out << result << '\n';
  return static_cast<bool>(result);
}

void profile_model(std::ostream& out, const GraphModule& model, const std::vector<Tensor>& inputs,
                   CompileOptions options, int64_t runs, const std::string& trace) {
  options.updates = model.updates();
  std::optional<Program> program;
  const double first =
      milliseconds_of([&] { program.emplace(compile(model.inputs(), model.outputs(), options))(inputs); });
  // Timing each instruction slows a run, so whole runs are timed apart.
  std::vector<double> times(runs);
  for (double& time : times) time = milliseconds_of([&] { (*program)(inputs); });
  std::ranges::sort(times);
  const Profile profile = program->profile(inputs, runs);

  for (size_t i = 0; i < inputs.size(); ++i) out << message("input {}: {}\n", model.input_names()[i], inputs[i].type());
  out << profile.table() << std::fixed << std::setprecision(3) << "planning and the first run: " << first << " ms\n"
      << "a run: " << times[runs / 2] << " ms in the median, " << times[0] << " ms at best\n";
  if (!trace.empty()) detail::write_file(trace, {detail::bytes_of(profile.chrome_trace())});
}

}  // namespace weft::tool
