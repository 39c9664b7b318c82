// Runs ONNX's own backend tests: folders with a model.onnx, and its inputs and outputs in test_data_set_*.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <set>

#include "weft/backends/compile.h"
#include "weft/io/onnx/onnx.h"
#include "weft/io/onnx/proto.h"

namespace {

using namespace weft;
namespace fs = std::filesystem;

// The tolerances of ONNX's own runner.
constexpr double relative_tolerance = 1e-3, absolute_tolerance = 1e-7;

struct Outcome {
  std::string verdict, reason{};
};

std::vector<Tensor> tensors_in(const fs::path& folder, const std::string& prefix) {
  std::vector<Tensor> tensors;
  for (fs::path file; fs::exists(file = folder / detail::message("{}_{}.pb", prefix, tensors.size()));) {
    tensors.push_back(detail::onnx::read_tensor_proto(file));
  }
  return tensors;
}

/// How the two differ, or "".
std::string difference(const Tensor& got, const Tensor& expected) {
  if (got.type() != expected.type()) return detail::message("{} in place of {}", got.type(), expected.type());
  for (int64_t i = 0; i < got.count(); ++i) {
    const auto a = got.at(i).as<double>(), b = expected.at(i).as<double>();
    const bool close = std::isfinite(b) && std::abs(a - b) <= absolute_tolerance + relative_tolerance * std::abs(b);
    const bool same = is_float(got.dtype()) ? close || a == b || (std::isnan(a) && std::isnan(b))
                                            : got.at(i).as<int64_t>() == expected.at(i).as<int64_t>();
    if (!same) return detail::message("{} in place of {} at element {}", a, b, i);
  }
  return "";
}

/// Does what a user would: binds each input that the importer asks for.
GraphModule load(const fs::path& file, const std::map<std::string, Tensor>& inputs) {
  for (OnnxOptions options;;) {
    try {
      return load_onnx(file, options);
    } catch (const Error& error) {
      const auto asked = std::ranges::find_if(inputs, [&](const auto& input) {
        return std::string_view(error.what()).find("depends on the input \"" + input.first + "\"") != std::string::npos;
      });
      if (asked == inputs.end() || !options.constants.insert(*asked).second) throw;
    }
  }
}

std::map<std::string, Tensor> inputs_of(const fs::path& file, const fs::path& data) {
  detail::onnx::GraphProto graph = detail::onnx::read_model(file).graph;
  for (const auto& initializer : graph.initializers) {
    std::erase_if(graph.inputs, [&](const auto& input) { return input.name == initializer.name; });
  }
  std::map<std::string, Tensor> inputs;
  for (size_t k = 0; k < graph.inputs.size(); ++k) {
    // The importer says best why such an input cannot be taken.
    if (!std::holds_alternative<DType>(graph.inputs[k].dtype)) continue;
    inputs[graph.inputs[k].name] = detail::onnx::read_tensor_proto(data / detail::message("input_{}.pb", k));
  }
  return inputs;
}

Outcome run_data_set(const fs::path& file, const fs::path& data) {
  const std::map<std::string, Tensor> inputs = inputs_of(file, data);
  std::optional<GraphModule> module;
  try {
    module = load(file, inputs);
  } catch (const Error& error) {
    const std::string_view text = error.what();
    return {"refused", std::string(text.substr(text.find(file.string()) + file.string().size() + 2))};
  }
  std::vector<Tensor> fed;
  for (const std::string& name : module->input_names()) fed.push_back(inputs.at(name));
  const std::vector<Tensor> got = compile(module->inputs(), module->outputs())(fed),
                            expected = tensors_in(data, "output");
  require(got.size() == expected.size(), "{} outputs in place of {}", got.size(), expected.size());
  for (size_t k = 0; k < got.size(); ++k) {
    const std::string problem = difference(got[k], expected[k]);
    require(problem.empty(), "output {}: {}", k, problem);
  }
  return {"passed"};
}

Outcome run_test(const fs::path& folder) {
  const std::string name = folder.filename();
  const bool drops = name.starts_with("test_training_dropout") && name.find("zero_ratio") == std::string::npos;
  if (drops || name.starts_with("test_bernoulli")) return {"left out", "its results are random"};
  if (name.find("BFLOAT16") != std::string::npos) return {"left out", "it stores bfloat16 as uint16"};
  Outcome outcome{"wrong", "it has no data"};
  try {
    for (const fs::directory_entry& data : fs::directory_iterator(folder)) {
      if (!data.is_directory()) continue;
      outcome = run_data_set(folder / "model.onnx", data);
      if (outcome.verdict != "passed") break;
    }
  } catch (const Error& error) {
    return {"wrong", error.what()};
  }
  return outcome;
}

int run_tests(const fs::path& root) {
  std::set<fs::path> folders;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    if (entry.path().filename() == "model.onnx") folders.insert(entry.path().parent_path());
  }
  require(!folders.empty(), "there is no model.onnx in or below {}", root.string());
  std::map<std::string, std::map<std::string, int>> suites;
  std::map<std::string, int> total;
  for (const fs::path& folder : folders) {
    auto [verdict, reason] = run_test(folder);
    ++suites[folder.parent_path().filename()][verdict];
    ++total[verdict];
    std::erase(reason, '\n');
    if (verdict != "passed") std::cout << verdict << ": " << folder.filename().string() << ": " << reason << '\n';
  }
  const auto print = [](const std::string& name, std::map<std::string, int>& counts) {
    std::cout << detail::message("{}: {} passed, {} refused, {} left out, {} wrong\n", name, counts["passed"],
                                 counts["refused"], counts["left out"], counts["wrong"]);
  };
  for (auto& [suite, counts] : suites) print(suite, counts);
  print(detail::message("all {}", folders.size()), total);
  return total["wrong"] == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    require(argc == 2, "usage: weft-onnx-suite DIR");
    return run_tests(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << "weft-onnx-suite: " << error.what() << '\n';
    return 2;
  }
}
