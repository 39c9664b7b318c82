// ONNX passes shapes, axes and bounds as tensors, which exporters compute with ordinary ops. Weft needs them as
// attributes. So the importer builds those ops like any others, and works out their results when one is asked for.
#pragma once

#include <map>
#include <variant>

#include "weft/core/graph/node.h"
#include "weft/io/onnx/import/size_number.h"

namespace weft::detail::onnx {

/// What is known of the values of one graph before the run.
class KnownValues {
 public:
  /// Why a value is not known.
  struct Unknown {
    std::string reason;
  };
  /// The numbers, or expressions of named sizes.
  using Elements = std::variant<Tensor, std::vector<SizeNumber>, Unknown>;

  const Elements& operator[](const Value& value);

 private:
  std::vector<Elements> results_of(const Node& node, const GraphData& data) const;

  std::map<int32_t, std::vector<Elements>> nodes_;
};

}  // namespace weft::detail::onnx
