#include <array>
#include <istream>
#include <limits>
#include <map>
#include <ostream>

#include "commands.h"
#include "weft/autograd/grad.h"
#include "weft/backends/cuda/cuda.h"
#include "weft/core/kernel/kernel_table.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/json.h"
#include "weft/ops/builtin.h"

namespace weft::tool {
namespace {

using detail::Json;
using detail::list_from;
using detail::member;
using detail::nowhere;
using detail::text_from;

/// The graph of one request.
class Request {
 public:
  explicit Request(const Json& request) {
    const Json& inputs = member(request, "inputs");
    require(inputs.is_object(), "\"inputs\" must be an object");
    for (const auto& [name, input] : inputs.items()) add_input(name, input);
    for (const Json& node : list_from(member(request, "nodes"))) add_node(node);
    output_names_ = member(request, "outputs");
  }

  void plan(const CompileOptions& options) const {
    compile(inputs_, values_named(output_names_), options).plan(tensors_);
  }

  Json run(const CompileOptions& options, const std::string& through) const {
    Program program =
        through.empty() ? compile(inputs_, values_named(output_names_), options) : reread(options, through);
    const std::vector<Tensor> results = program(tensors_);
    Json outputs = Json::object();
    for (size_t k = 0; k < results.size(); ++k) outputs[text_from(output_names_[k])] = detail::to_json(results[k]);
    return {{"outputs", std::move(outputs)}, {"fallbacks", program.plan(tensors_).fallbacks}};
  }

 private:
  Program reread(const CompileOptions& options, const std::string& path) const {
    NamedValues outputs;
    for (const Value& value : values_named(output_names_)) {
      outputs.push_back({detail::message("output {}", outputs.size()), value});
    }
    save_model(path, {inputs_, outputs});
    const GraphModule model = load_model({path});
    return compile(model.inputs(), model.outputs(), options);
  }

  void add_input(const std::string& name, const Json& input) {
    try {
      const Tensor& tensor = tensors_.emplace_back(detail::tensor_from(input));
      const Shape shape = detail::shape_from(input[input.contains("declared") ? "declared" : "shape"]);
      define(name, inputs_.emplace_back(graph_.input(name, tensor.dtype(), shape, nowhere)));
    } catch (const Error& error) {
      fail("the input \"{}\": {}", name, error.what());
    }
  }

  void add_node(const Json& node) {
    const std::string& op = text_from(member(node, "op"));
    const Values results = op == "grad" || op == "jvp" ? differentiate(op, node) : apply(op, node);
    const Json::array_t& names = list_from(member(node, "outputs"));
    require(names.size() <= results.size(), "{}: it has {} outputs, not {}", op, results.size(), names.size());
    for (size_t k = 0; k < names.size(); ++k) define(text_from(names[k]), results[k]);
  }

  Values differentiate(const std::string& op, const Json& node) const {
    const Values of = values_named(member(node, "of")), wrt = values_named(member(node, "wrt"));
    const Values seeds = node.contains("seeds") ? values_named(node["seeds"]) : Values();
    return op == "grad" ? grad({of, nowhere}, wrt, seeds) : jvp(of, {wrt, nowhere}, seeds);
  }

  Values apply(const std::string& name, const Json& node) const {
    const Op op = detail::with_attributes(detail::builtin_ops()[name], node.value("attrs", Json::object()));
    return apply_all(graph_, op, values_named(member(node, "inputs")), nowhere);
  }

  void define(const std::string& name, const Value& value) {
    require(values_.emplace(name, value).second, "the name \"{}\" is given twice", name);
  }

  /// Null stands for an absent input.
  Values values_named(const Json& names) const {
    Values values;
    for (const Json& name : list_from(names)) {
      require(name.is_null() || values_.contains(text_from(name)), "there is no value named {}", name.dump());
      values.push_back(name.is_null() ? Value() : values_.at(text_from(name)));
    }
    return values;
  }

  Graph graph_;
  Values inputs_;
  std::vector<Tensor> tensors_;
  std::map<std::string, Value> values_;
  Json output_names_;
};

using Answerer = std::function<Json(const Request&)>;

constexpr size_t max_line_bytes = 128 << 20;

/// Like std::getline, but it drops the rest of a line once that is past the limit.
bool read_line(std::istream& in, std::string& line) {
  line.clear();
  std::array<char, 1 << 16> piece;
  while (line.size() <= max_line_bytes) {
    in.getline(piece.data(), piece.size());
    const bool has_ended = in.good();
    line.append(piece.data(), in.gcount() - int{has_ended});
    if (has_ended || in.eof() || in.bad()) return has_ended || !line.empty();
    in.clear();
  }
  in.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  return true;
}

Json answer_to(const std::string& line, const Answerer& answerer) {
  Json answer{{"id", nullptr}};
  try {
    require(line.size() <= max_line_bytes, "the request is past the limit of {} bytes", max_line_bytes);
    const Json request = detail::parse_json(line);
    if (request.contains("id")) answer["id"] = request["id"];
    answer.update(answerer(Request(request)));
  } catch (const Error& error) {
    answer["error"] = error.what();
  } catch (const std::bad_alloc&) {
    answer["error"] = "out of memory";
  }
  return answer;
}

void serve(std::istream& requests, std::ostream& answers, const Answerer& answerer) {
  for (std::string line; read_line(requests, line) && answers.good();) {
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    answers << answer_to(line, answerer).dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  }
}

}  // namespace

void serve_requests(std::istream& requests, std::ostream& answers, const CompileOptions& options,
                    const std::string& through) {
  if (const auto& open_device = detail::KernelTable::of(default_kernels()).backend(options.backend).device)
    open_device();
  serve(requests, answers, [&](const Request& request) { return request.run(options, through); });
}

void compile_requests(std::istream& requests, std::ostream& answers, CompileOptions options) {
  require(options.backend == Backend::cuda, "--compile-only needs --backend cuda");
  detail::KernelTable& kernels = detail::KernelTable::to_edit(options.kernels.emplace(default_kernels()));
  kernels.backend(options.backend);
  int64_t cubins = 0;
#ifdef WEFT_HAS_CUDA
  detail::cuda::register_compile_only_backend(kernels, 90, [&](int64_t count) { cubins = count; });
#endif
  serve(requests, answers, [&](const Request& request) {
    cubins = 0;
    request.plan(options);
    return Json{{"cubins", cubins}};
  });
}

}  // namespace weft::tool
