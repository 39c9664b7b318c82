// Tensors, types and ops' attributes as JSON. Numbers that JSON lacks are the strings "nan", "inf" and "-inf".
#pragma once

#include <nlohmann/json.hpp>

#include "weft/core/graph/op/op.h"

namespace weft::detail {

using Json = nlohmann::json;

inline constexpr int64_t max_json_values = 1 << 24;

/// Throws if the text is nested too deep for copying or printing it, or has too many values, each of which takes many
/// times the memory of its text.
void require_bounded(std::string_view text);
/// Parses text that is bounded.
Json parse_json(std::string_view text);

/// The member of an object, which must be there.
const Json& member(const Json& object, const std::string& key);
const Json::array_t& list_from(const Json& json);
const std::string& text_from(const Json& json);

int64_t integer_from(const Json& json);
bool flag_from(const Json& json);
Json number_to_json(double number);

/// A list of sizes and names of sizes.
Shape shape_from(const Json& json);

/// {"dtype": "float32", "shape": [2], "data": [0.5, 1]}. The parts of a complex number follow each other.
Tensor tensor_from(const Json& json);
Json to_json(const Tensor& tensor);

/// Reads any attribute but a subgraph.
void read_field(const Field& field, const Json& json);

/// The op with the attributes of a JSON object in place of its defaults.
Op with_attributes(const Op& op, const Json& attributes,
                   const std::function<void(const Field&, const Json&)>& read = read_field);

}  // namespace weft::detail
