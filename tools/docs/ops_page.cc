// Prints docs/ops.md from the registries of ops and kernels.
#include <iostream>
#include <map>
#include <set>

#include "weft/backends/compile.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/ops/builtin.h"

using namespace weft;

namespace {

constexpr auto introduction = R"(# Ops

`./run build ops-page` writes this page from the registry. These are the names that saved graphs and plans show;
[the reference](reference/ops.md) says what the builders compute. Grad ops and a few helpers have no builder. Ops that hold subgraphs, such as [`scan`](loops.md), are not
listed.

In a signature, `x?` is optional and `x...` is variadic. `x: constant` has a zero gradient, `x: index` holds integers or
a mask, and of `x: shape` only the type is read. An attribute is shown with its default, if it has one.

The last column lists the dtypes that each backend has a kernel for; `cuda` has those of `xpu`. Elsewhere an op runs as
its decomposition into other ops, in float32 if it is given 16-bit floats, or on `cpu`. `onednn` takes bf16 only on CPUs
with AVX-512. `weft kernels` lists the kernels of your build.

| op | attributes | kernels |
|---|---|---|
)";

std::string attributes_of(const Op& op) {
  std::vector<std::string> attributes;
  for (const detail::Field& field : op.fields()) {
    attributes.push_back(std::string(field.name) + (field.required ? "" : "=" + detail::value_text(field)));
  }
  return attributes.empty() ? "" : "`" + detail::join(attributes) + "`";
}

std::string kernels_of(const std::string& name, const std::vector<KernelKey>& keys) {
  std::map<std::string, std::set<DType>> by_backend;
  for (const KernelKey& key : keys) {
    if (key.name == name && key.backend != Backend::cuda) by_backend[key.backend].insert(key.dtype);
  }
  std::vector<std::string> entries;
  for (const auto& [backend, dtypes] : by_backend) {
    std::string& entry = entries.emplace_back("**" + backend + "**");
    for (const DType dtype : dtypes) entry.append(" ").append(short_name(dtype));
  }
  return detail::join(entries, "; ");
}

}  // namespace

int main() {
  const std::vector<KernelKey> keys = default_kernels().keys();
  std::cout << introduction;
  for (const auto& [name, op] : detail::builtin_ops().all()) {
    std::cout << "| `" << op.signature().text << "` | " << attributes_of(op) << " | " << kernels_of(name, keys)
              << " |\n";
  }
}
