// What the subcommands of `weft` do.
#pragma once

#include <iosfwd>

#include "model.h"
#include "weft/autograd/gradcheck/gradcheck.h"
#include "weft/backends/compile.h"

namespace weft::tool {

/// Answers each line of `requests` with a line, as tests/conformance/README.md describes. With a path in `through`,
/// each graph is written there, and what is read back is run.
void serve_requests(std::istream& requests, std::ostream& answers, const CompileOptions& options,
                    const std::string& through);

/// The same, with another way to run a graph on tensors.
using ModuleRunner = std::function<std::vector<Tensor>(const GraphModule&, const std::vector<Tensor>&)>;
void serve_requests(std::istream& requests, std::ostream& answers, const ModuleRunner& runner);

/// Plans each request for `cuda` on an sm_90 GPU, which need not exist, and answers how many cubins hold its kernels.
void compile_requests(std::istream& requests, std::ostream& answers, CompileOptions options);

/// A line for each kernel, or only for those of one backend or one name, with its dtypes.
void list_kernels(std::ostream& out, const std::string& backend, const std::string& name);

void list_devices(std::ostream& out);

enum class Listing : uint8_t { summary, parameters, values, nodes, dot };

void show_model(std::ostream& out, const GraphModule& model, Listing listing);

/// Writes the outputs to the file `results`, or to `out` if that is empty.
void run_model(std::ostream& out, const GraphModule& model, const std::vector<Tensor>& inputs, CompileOptions options,
               const std::string& results);

/// Checks the gradients by the inputs and by all parameters, and says whether they passed.
bool check_model(std::ostream& out, const GraphModule& model, const std::vector<Tensor>& inputs,
                 GradcheckOptions options);

/// `trace` is a file for the events, or empty.
void profile_model(std::ostream& out, const GraphModule& model, const std::vector<Tensor>& inputs,
                   CompileOptions options, int64_t runs, const std::string& trace);

}  // namespace weft::tool
