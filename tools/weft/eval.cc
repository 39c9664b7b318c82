#include <array>
#include <istream>
#include <limits>
#include <map>
#include <ostream>

#include "commands.h"
#include "request_nodes.h"
#include "weft/autograd/grad.h"
#include "weft/backends/cuda/cuda.h"
#include "weft/core/kernel/kernel_table.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/json.h"
#include "weft/ops/builtin.h"

namespace weft::tool {
namespace {

using detail::Json;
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
    nodes_.add(member(request, "nodes"));
    output_names_ = member(request, "outputs");
  }

  void plan(const CompileOptions& options) const {
    compile(inputs_, nodes_.named(output_names_), options).plan(tensors_);
  }

  Json run(const CompileOptions& options, const std::string& through) const {
    Program program =
        through.empty() ? compile(inputs_, nodes_.named(output_names_), options) : reread(options, through);
    const std::vector<Tensor> results = program(tensors_);
    return answer(results, program.plan(tensors_).fallbacks);
  }

  Json run(const ModuleRunner& runner) const { return answer(runner(module(), tensors_), {}); }

 private:
  Json answer(const std::vector<Tensor>& results, const std::vector<std::string>& fallbacks) const {
    Json outputs = Json::object();
    for (size_t k = 0; k < results.size(); ++k) outputs[text_from(output_names_[k])] = detail::to_json(results[k]);
    return {{"outputs", std::move(outputs)}, {"fallbacks", fallbacks}};
  }

  GraphModule module() const {
    NamedValues outputs;
    for (const Value& value : nodes_.named(output_names_)) {
      outputs.push_back({detail::message("output {}", outputs.size()), value});
    }
    return {inputs_, outputs};
  }

  Program reread(const CompileOptions& options, const std::string& path) const {
    save_model(path, module());
    const GraphModule model = load_model({path});
    return compile(model.inputs(), model.outputs(), options);
  }

  void add_input(const std::string& name, const Json& input) {
    try {
      const Tensor& tensor = tensors_.emplace_back(detail::tensor_from(input));
      const Shape shape = detail::shape_from(input[input.contains("declared") ? "declared" : "shape"]);
      nodes_.define(name, inputs_.emplace_back(graph_.input(name, tensor.dtype(), shape, nowhere)));
    } catch (const Error& error) {
      fail("the input \"{}\": {}", name, error.what());
    }
  }

  Graph graph_;
  Values inputs_;
  std::vector<Tensor> tensors_;
  RequestNodes nodes_{graph_};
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

void serve_requests(std::istream& requests, std::ostream& answers, const ModuleRunner& runner) {
  serve(requests, answers, [&](const Request& request) { return request.run(runner); });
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
