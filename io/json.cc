#include "weft/io/json.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "weft/core/graph/op/attributes.h"

namespace weft::detail {
namespace {

constexpr int max_nesting = 64;
constexpr double infinity = std::numeric_limits<double>::infinity();

[[noreturn]] void fail_expected(std::string_view expected, const Json& json) {
  const bool is_short = json.is_primitive() && (!json.is_string() || text_from(json).size() <= 40);
  fail("expected {}, not {}", expected, is_short ? json.dump() : json.type_name());
}

double number_from(const Json& json) {
  if (json.is_number()) return json.get<double>();
  if (json == "inf" || json == "-inf") return json == "inf" ? infinity : -infinity;
  if (json != "nan") fail_expected("a number", json);
  return std::nan("");
}

Scalar scalar_from(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_array() && json.size() == 2) return std::complex(number_from(json[0]), number_from(json[1]));
  return json.is_number_integer() ? Scalar(integer_from(json)) : Scalar(number_from(json));
}

Dim dim_from(const Json& json) { return json.is_string() ? Dim(text_from(json)) : Dim(integer_from(json)); }

/// A single integer stands for a list of one.
Sizes sizes_from(const Json& json) {
  if (json.is_number()) return {integer_from(json)};
  Sizes sizes;
  for (const Json& size : list_from(json)) sizes.push_back(integer_from(size));
  return sizes;
}

uint8_t choice_from(const Json& json, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text_from(json));
  if (found == names.end()) fail_expected(message("one of {}", names), json);
  return static_cast<uint8_t>(found - names.begin());
}

}  // namespace

void require_bounded(std::string_view text) {
  int64_t depth = 0, values = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    // The parser would take it for the end, and pass over what follows.
    if (letter == '\0') fail("parse error: the JSON has a NUL at byte {}", i);
    if (letter == '"') is_quoted = !is_quoted;
    if (is_quoted) {
      if (letter == '\\') ++i;
      continue;
    }
    const bool opens = letter == '[' || letter == '{';
    depth += int{opens} - int{letter == ']' || letter == '}'};
    values += int{opens || letter == ',' || letter == ':'};
    if (depth > max_nesting) fail("the JSON is nested more than {} deep", max_nesting);
    if (values > max_json_values) fail("the JSON has more than {} keys and values", max_json_values);
  }
}

Json parse_json(std::string_view text) {
  require_bounded(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    fail("{}", error.what());
  }
}

int64_t integer_from(const Json& json) {
  if (!json.is_number_integer() || (json.is_number_unsigned() && !std::in_range<int64_t>(json.get<uint64_t>()))) {
    fail_expected("an integer of 64 bits", json);
  }
  return json.get<int64_t>();
}

bool flag_from(const Json& json) {
  if (!json.is_boolean()) fail_expected("true or false", json);
  return json.get<bool>();
}

void read_field(const Field& field, const Json& json) {
  std::visit(Overloaded{
                 [&](bool* flag) { *flag = flag_from(json); },
                 [&](int64_t* integer) { *integer = integer_from(json); },
                 [&](double* number) { *number = number_from(json); },
                 [&](Scalar* scalar) { *scalar = scalar_from(json); },
                 [&](Dim* dim) { *dim = dim_from(json); },
                 [&](DType* dtype) { *dtype = parse_dtype(text_from(json)); },
                 [&](std::string* text) { *text = text_from(json); },
                 [&](Sizes* sizes) { *sizes = sizes_from(json); },
                 [&](Shape* shape) { *shape = json.is_number() ? Shape{dim_from(json)} : shape_from(json); },
                 [&](std::optional<Axes>* axes) { *axes = sizes_from(json); },
                 [&](std::optional<double>* number) { *number = number_from(json); },
                 [&](Tensor* tensor) { *tensor = tensor_from(json); },
                 [&](Choice choice) { *choice.index = choice_from(json, choice.names); },
                 [](std::shared_ptr<const Function>*) { fail("a subgraph cannot be read from JSON"); },
             },
             field.target);
}

const Json& member(const Json& object, const std::string& key) {
  if (!object.is_object()) fail_expected("an object", object);
  require(object.contains(key), "\"{}\" is missing", key);
  return object[key];
}

const Json::array_t& list_from(const Json& json) {
  if (!json.is_array()) fail_expected("a list", json);
  return json.get_ref<const Json::array_t&>();
}

const std::string& text_from(const Json& json) {
  if (!json.is_string()) fail("expected a string, not {}", json.type_name());
  return json.get_ref<const std::string&>();
}

Shape shape_from(const Json& json) {
  Shape shape;
  for (const Json& dim : list_from(json)) shape.push_back(dim_from(dim));
  return shape;
}

Tensor tensor_from(const Json& json) {
  const TensorType type{parse_dtype(text_from(member(json, "dtype"))), shape_of(sizes_from(member(json, "shape")))};
  check_limits(type);
  const Json::array_t& data = list_from(member(json, "data"));
  const int64_t numbers = type.count().value() * (is_complex(type.dtype) ? 2 : 1);
  require(std::ssize(data) == numbers, "{} takes {} numbers, not {}", type, numbers, data.size());

  Tensor tensor = Tensor::uninitialized(type.dtype, sizes_of(type.shape));
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (is_complex(type.dtype)) {
      tensor.set(i, std::complex(number_from(data[2 * i]), number_from(data[2 * i + 1])));
    } else if (is_float(type.dtype)) {
      tensor.set(i, number_from(data[i]));
    } else {
      const int64_t value = type.dtype == boolean ? int64_t{flag_from(data[i])} : integer_from(data[i]);
      tensor.set(i, value);
      require(tensor.at(i).as<int64_t>() == value, "{} cannot hold the number {}", type.dtype, value);
    }
  }
  return tensor;
}

Json number_to_json(double number) {
  if (std::isfinite(number)) return number;
  return std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf";
}

Json to_json(const Tensor& tensor) {
  require(tensor.count() <= max_json_values, "{} is past the limit of {} elements in JSON", tensor.type(),
          max_json_values);
  Json data = Json::array();
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const Scalar element = tensor.at(i);
    if (is_inexact(tensor.dtype())) {
      data.push_back(number_to_json(element.as<double>()));
      if (is_complex(tensor.dtype())) data.push_back(number_to_json(element.as<std::complex<double>>().imag()));
    } else {
      data.push_back(tensor.dtype() == boolean ? Json(element.as<bool>()) : Json(element.as<int64_t>()));
    }
  }
  return {{"dtype", to_string(tensor.dtype())}, {"shape", tensor.sizes()}, {"data", std::move(data)}};
}

Op with_attributes(const Op& op, const Json& attributes, const std::function<void(const Field&, const Json&)>& read) {
  require(attributes.is_object(), "{}: the attributes must be an object", op.name());
  const std::vector<Field> fields = op.fields();
  for (const auto& [name, value] : attributes.items()) {
    require(std::ranges::count(fields, name, &Field::name) > 0, "{}: it has no attribute \"{}\"", op.name(), name);
  }
  return op.edited([&](const Field& field) {
    // Null asks for the default.
    const auto given = attributes.find(field.name);
    const bool is_given = given != attributes.end() && !given->is_null();
    try {
      require(is_given || !field.required, "it is missing");
      if (is_given) read(field, *given);
    } catch (const Error& error) {
      fail("{}: the attribute \"{}\": {}", op.name(), field.name, error.what());
    }
  });
}

}  // namespace weft::detail
