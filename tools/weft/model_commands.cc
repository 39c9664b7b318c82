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

void show_summary(std::ostream& out, const GraphModule& model) {
  std::map<std::string, int64_t> ops;
  int64_t tensors = 0, elements = 0;
  for (const detail::Node* node : nodes_of(model)) {
    if (!is_source(*node)) ++ops[node->op.name()];
    if (node->op.get_if<detail::ReadOp>() == nullptr) continue;
    ++tensors;
    elements += node->outputs[0].count().value();
  }
  std::vector<std::string> counts;
  counts.reserve(ops.size());
  for (const auto& [op, count] : ops) counts.push_back(message("{} {}", count, op));

  for (const std::string& name : model.input_names()) out << message("input {}: {}\n", name, model[name].type());
  for (const std::string& name : model.output_names()) out << message("output {}: {}\n", name, model[name].type());
  out << message("parameters: {} elements in {} tensors\n", elements, tensors);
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
