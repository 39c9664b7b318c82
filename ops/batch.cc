#include "weft/ops/batch.h"

#include "weft/ops/builtin.h"

namespace weft::detail {

Value with_members(const Value& x, int64_t rank, const Dim& size) {
  return x.rank() > rank ? x : broadcast_to(x, joined({size}, x.shape()));
}

Value Batch::mapped(size_t input) const {
  return inputs[input].defined() ? with_members(inputs[input], types[input]->rank(), size) : Value();
}

Values Batch::all_mapped() const {
  Values all;
  for (size_t i = 0; i < inputs.size(); ++i) all.push_back(mapped(i));
  return all;
}

Value Batch::padded(size_t input, int64_t rank) const {
  if (!is_mapped(input)) return inputs[input];
  return reshaped(inputs[input], joined(joined({size}, Shape(rank - types[input]->rank(), 1)), types[input]->shape));
}

Axes Batch::axes(const Axes& member_axes) const {
  Axes shifted;
  for (const int64_t member_axis : member_axes) shifted.push_back(axis(member_axis));
  return shifted;
}

Value Batch::result(const Value& y, size_t output) const { return reshaped(y, joined({size}, results[output].shape)); }

Values Batch::applied(const Op& changed, const Values& to) const {
  Values outputs = add_resolved(to[0].graph(), changed, to);
  for (size_t k = 0; k < outputs.size(); ++k) outputs[k] = result(outputs[k], k);
  return outputs;
}

Value Batch::as_row(const Value& mapped) {
  return mapped.defined() && mapped.rank() == 1 ? unsqueeze(mapped, {1}) : mapped;
}

}  // namespace weft::detail
