// What follows from an op's list of fields.
#pragma once

#include <string>

#include "weft/core/graph/op/op.h"
#include "weft/core/tensor/sizes.h"

namespace weft::detail {

/// Builds one visitor for `std::visit` from several lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

std::string value_text(const Field& field);

/// Appends bytes that two ops share only if they are the same op with the same attributes, to the bit.
/// All sizes must be constant.
void append_identity(const Op& op, std::string& key);
void append_sizes(const Sizes& sizes, std::string& key);

template <class T>
void append_bytes(const T& value, std::string& key) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

bool has_subgraph(const Op& op);

/// The op with the real size in place of each name.
Op with_sizes(const Op& op, const SizeBindings& bindings);

/// The op with each dtype that it mentions replaced, in constants and in subgraphs too.
Op with_dtypes(const Op& op, DType (*replace)(DType));

}  // namespace weft::detail
