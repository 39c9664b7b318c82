#include "weft/nn/parallel/all_reduce.h"

#include <algorithm>

#include "weft/autograd/grad.h"
#include "weft/backends/compile.h"
#include "weft/ops/ops.h"

namespace weft::detail {
namespace {

struct AllReduce {
  static constexpr auto signature = "all_reduce(x, token) -> (y, next_token)";

  std::vector<TensorType> infer(const TensorType& x, const TensorType& token) const { return {x, token}; }

  /// It is its own transpose. The tokens' gradients chain the sums of the backward pass.
  Gradients gradient(const Backward& b) const {
    if (!is_inexact(b.input().dtype())) return {{}, b.dout(1)};
    return apply_all(*this, {b.dout().defined() ? b.dout() : zeros_like(b.output()), b.dout(1)});
  }
};

}  // namespace

Value AllReducer::sum(const Value& x) {
  const Value sent = cast(x, is_half(x.dtype()) ? f32 : is_inexact(x.dtype()) ? x.dtype() : i64);
  Values results;
  {
    const BackendScope on_host(x.graph(), Backend::cpu);
    results = apply_all(AllReduce{}, {sent, token_});
  }
  token_ = results[1];
  return cast(results[0], x.dtype());
}

Values AllReducer::gradient_terms(const Value& loss, const Parameters& parameters, bool is_first_rank) {
  Values wrt;
  for (const Parameter& parameter : parameters) wrt.push_back(loss.graph().read(parameter));
  wrt.push_back(first_);
  // The loss counts once. The other ranks get their seeds through the gradients of the sums.
  Values terms = grad({loss, token_}, wrt, {full_like(loss, is_first_rank ? 1 : 0), token_});
  token_ = terms.back();
  terms.pop_back();
  return terms;
}

void add_all_reduce_kernel(KernelRegistry& kernels, const std::function<void(DType, std::span<std::byte>)>& sum) {
  const auto prepare = [sum](KernelSetup& setup) -> Launch {
    const DType dtype = setup.inputs[0].dtype;
    const int64_t bytes = setup.inputs[0].count() * size_of(dtype);
    const bool gives_sum = setup.outputs[0].present, gives_token = setup.outputs[1].present;
    if (!gives_sum) setup.scratch_bytes = bytes;
    return [=](const KernelCall& call) {
      const std::span elements(gives_sum ? call.output() : call.scratch(), bytes);
      std::copy_n(call.input(0), bytes, elements.data());
      sum(dtype, elements);
      if (gives_token) *call.output<float>(1) = 0;
    };
  };
  kernels.add("all_reduce", Backend::cpu, Layout::row_major, {i64, f32, f64, c64, c128}, {prepare});
}

}  // namespace weft::detail
