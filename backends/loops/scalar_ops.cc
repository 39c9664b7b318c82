#include "weft/backends/loops/scalar_ops.h"

#include <algorithm>
#include <unordered_map>

#include "weft/ops/builtin.h"

namespace weft::detail {

std::span<const ScalarRow> scalar_rows() {
  static const std::vector<ScalarRow> table = [] {
    std::vector<ScalarRow> rows;
    for_each_scalar_op([&](const ScalarRow& row, const auto& /*meaning*/) { rows.push_back(row); });
    std::ranges::sort(rows, {}, &ScalarRow::op);
    return rows;
  }();
  return table;
}

std::optional<ScalarOp> scalar_op_of(const Op& op) {
  static const auto by_signature = [] {
    std::unordered_map<const Signature*, ScalarOp> ops;
    for (const ScalarRow& row : scalar_rows()) {
      if (builtin_ops().all().contains(row.name)) ops[&builtin_ops()[row.name].signature()] = row.op;
    }
    return ops;
  }();
  const auto found = by_signature.find(&op.signature());
  if (found == by_signature.end()) return std::nullopt;
  const bool is_gelu = found->second == ScalarOp::gelu || found->second == ScalarOp::gelu_grad;
  if (!is_gelu || !op.get<GeluOptions>().approximate) return found->second;
  return found->second == ScalarOp::gelu ? ScalarOp::approximate_gelu : ScalarOp::approximate_gelu_grad;
}

std::vector<DType> computed_dtypes(Kinds kinds) {
  std::vector<DType> dtypes = dtypes_of(kinds);
  std::erase_if(dtypes, is_half);
  return dtypes;
}

}  // namespace weft::detail
