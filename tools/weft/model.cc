#include "model.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "weft/autograd/grad.h"
#include "weft/io/c/c_export.h"
#include "weft/io/graph/saved_graph.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/onnx.h"
#include "weft/io/tensors/npy.h"
#include "weft/ops/create/rng.h"

namespace weft::tool {
namespace {

std::pair<std::string, std::string> name_and_value(const std::string& flag) {
  const size_t equals = flag.find('=');
  require(equals != std::string::npos, "\"{}\" is not of the form NAME=VALUE", flag);
  return {flag.substr(0, equals), flag.substr(equals + 1)};
}

/// A number, or else the name of a size.
Dim size_from(std::string_view text) {
  require(!text.empty(), "a size is missing");
  if (text.find_first_not_of("-+.0123456789") != std::string_view::npos) return std::string(text);
  int64_t size = -1;
  const char* end = std::from_chars(text.begin(), text.end(), size).ptr;
  require(size >= 0 && end == text.end(), "\"{}\" is not a size", text);
  return size;
}

Shape shape_from(const std::string& text) {
  Shape shape;
  for (size_t start = 0, end = 0; end < text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    shape.push_back(size_from(std::string_view(text).substr(start, end - start)));
  }
  return shape;
}

/// An npy file without a name takes the next of `names` that has no tensor.
NamedTensors tensors_from(const std::vector<std::string>& files, const std::vector<std::string>& names) {
  NamedTensors tensors;
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    require(tensors.emplace(name, tensor).second, "\"{}\" is given twice", name);
  };
  std::vector<std::string> unnamed;
  for (const std::string& file : files) {
    if (has_extension(file, ".safetensors")) {
      for (const auto& [name, tensor] : load_safetensors(file).tensors) add(name, tensor);
    } else if (file.find('=') == std::string::npos || std::filesystem::exists(file)) {
      unnamed.push_back(file);
    } else {
      const auto [name, path] = name_and_value(file);
      add(name, load_npy(path));
    }
  }
  for (const std::string& file : unnamed) {
    const auto free = std::ranges::find_if(names, [&](const std::string& name) { return !tensors.contains(name); });
    require(free != names.end(), "it is not clear what {} is for: write NAME={}", file, file);
    add(*free, load_npy(file));
  }
  return tensors;
}

NamedTensors inputs_from(const std::vector<std::string>& files, const GraphModule& model) {
  NamedTensors tensors = tensors_from(files, model.input_names());
  for (const auto& [name, tensor] : tensors) {
    require(std::ranges::count(model.input_names(), name) > 0, "the model has no input \"{}\", only {}", name,
            model.input_names());
  }
  return tensors;
}

GraphModule read(const ModelFlags& flags) {
  if (!has_extension(flags.path, ".onnx")) {
    require(flags.constants.empty() && flags.shapes.empty(), "--constant and --shape are for ONNX models");
    return load_graph(flags.path);
  }
  OnnxOptions options{.constants = tensors_from(flags.constants, {}), .max_steps = flags.max_steps};
  for (const std::string& flag : flags.shapes) {
    const auto [name, sizes] = name_and_value(flag);
    options.shapes[name] = shape_from(sizes);
  }
#ifdef WEFT_HAS_ONNX
  return load_onnx(flags.path, options);
#else
  fail("cannot read {}: this weft was built without ONNX", flags.path);
#endif
}

NamedValues outputs_of(const GraphModule& model) {
  NamedValues outputs;
  for (const std::string& name : model.output_names()) outputs.push_back({name, model[name]});
  return outputs;
}

GraphModule with_gradient(const GraphModule& model, const std::string& of, const std::string& by) {
  NamedValues outputs = outputs_of(model);
  outputs.push_back({detail::message("d{}/d{}", of, by), grad({model[of], detail::nowhere}, model[by])});
  return {model.inputs(), outputs, model.updates(), model.inner()};
}

GraphModule with_outputs(const GraphModule& model, const std::vector<std::string>& names) {
  NamedValues outputs, inner = model.inner();
  for (const std::string& name : names) outputs.push_back({name, model[name]});
  std::erase_if(inner, [&](const NamedValue& named) { return std::ranges::count(names, named.name) > 0; });
  return {model.inputs(), outputs, model.updates(), inner};
}

/// Every named size of the inputs: from the flags, else from the tensors that are given, else 2.
detail::SizeBindings sizes_for(const GraphModule& model, const NamedTensors& given,
                               const std::vector<std::string>& flags) {
  std::map<std::string, int64_t> sizes;
  for (const std::string& input : model.input_names()) {
    const Shape& shape = model[input].shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string* name = detail::name_of(shape[axis]);
      if (name == nullptr) continue;
      sizes.emplace(*name, 2);
      if (given.contains(input) && axis < given.at(input).sizes().size()) sizes[*name] = given.at(input).sizes()[axis];
    }
  }
  for (const std::string& flag : flags) {
    const auto [name, number] = name_and_value(flag);
    require(sizes.contains(name), "no input of the model has the size \"{}\"", name);
    require(size_from(number).is_constant(), "\"{}\" is not a size", number);
    sizes[name] = size_from(number).value();
  }
  return {sizes.begin(), sizes.end()};
}

}  // namespace

bool has_extension(const std::string& path, std::string_view extension) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return std::ranges::equal(std::filesystem::path(path).extension().string(), extension, {}, lower);
}

GraphModule load_model(const ModelFlags& flags) {
  GraphModule model = read(flags);
  for (const auto& [of, by] : flags.gradients) model = with_gradient(model, of, by);
  return flags.values.empty() ? model : with_outputs(model, flags.values);
}

void save_model(const std::string& path, const GraphModule& model, const std::vector<std::string>& sizes) {
  CExportOptions options;
  for (const std::string& flag : sizes) {
    const auto [name, text] = name_and_value(flag);
    require(size_from(text).is_constant(), "\"{}\" is not a size", text);
    options.sizes[name] = size_from(text).value();
  }
  if (has_extension(path, ".c")) return save_c(path, model, options);
  require(sizes.empty(), "--size is only for C");
  if (!has_extension(path, ".onnx")) return save_graph(path, model);
#ifdef WEFT_HAS_ONNX
  save_onnx(path, model);
#else
  fail("cannot write {}: this weft was built without ONNX", path);
#endif
}

std::vector<Tensor> given_inputs(const GraphModule& model, const std::vector<std::string>& files) {
  const NamedTensors given = inputs_from(files, model);
  std::vector<Tensor> tensors;
  for (const std::string& name : model.input_names()) {
    require(given.contains(name), "the input \"{}\", {}, is missing: give it with --input", name, model[name].type());
    tensors.push_back(given.at(name));
  }
  return tensors;
}

std::vector<Tensor> given_or_made_up_inputs(const GraphModule& model, const InputFlags& flags) {
  const NamedTensors given = inputs_from(flags.files, model);
  const detail::SizeBindings bindings = sizes_for(model, given, flags.sizes);
  const Rng rng(flags.seed);
  std::vector<Tensor> tensors;
  for (const std::string& name : model.input_names()) {
    const DType dtype = model[name].dtype();
    Sizes sizes;
    for (const Dim& dim : model[name].shape()) sizes.push_back(detail::evaluate(dim, bindings));
    tensors.push_back(given.contains(name) ? given.at(name)
                      : is_inexact(dtype)  ? rng.normal(sizes, 0, 1, f64).to(dtype)
                                           : Tensor(dtype, sizes));
  }
  return tensors;
}

}  // namespace weft::tool
