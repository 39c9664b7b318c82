#include <algorithm>

#include "weft/ops/builtin.h"
#include "weft/ops/shape/concat_op.h"

namespace weft {
namespace detail {
namespace {

/// As in PyTorch, a part of shape [0] joins parts of any rank, and adds nothing.
bool is_placeholder(const TensorType& part) { return part.shape == Shape{0}; }

/// The `size` elements from `start`. The reshape tells inference that the bounds were not clamped.
Value section(const Value& x, int64_t axis, const Dim& start, const Dim& size) {
  Shape shape = x.shape();
  shape[normalize_axis(axis, x.type())] = size;
  return reshaped(slice(x, start, start + size, {.axis = axis}), shape);
}

struct Stack {
  static constexpr auto signature = "stack(parts...) -> y";
  static constexpr OpTraits traits{.exact = true};
  int64_t axis = 0;

  void fields(Fields& f) { f("axis", axis); }
  TensorType infer(const InputTypes& parts) const {
    TensorType y = *parts[0];
    for (const TensorType* part : parts) require_type("each part", part, y);
    require(axis >= -y.rank() - 1 && axis <= y.rank(), "axis {} is out of range for a stack of {}", axis, y);
    y.shape.insert(y.shape.begin() + (axis < 0 ? axis + y.rank() + 1 : axis), parts.size());
    return y;
  }
  Value decompose(const Values& parts) const {
    Values layers;
    for (const Value& part : parts) layers.push_back(unsqueeze(part, {axis}));
    return concat(layers, axis);
  }
};

struct Split {
  static constexpr auto signature = "split(x) -> parts...";
  static constexpr OpTraits traits{.exact = true};
  Shape sections;
  int64_t axis = 0;

  void fields(Fields& f) {
    f.required("sections", sections);
    f("axis", axis);
  }
  std::vector<TensorType> infer(const TensorType& x) const {
    std::vector<TensorType> parts(sections.size(), x);
    Dim total = 0;
    for (size_t k = 0; k < sections.size(); ++k) {
      parts[k].shape[normalize_axis(axis, x)] = sections[k];
      total = total + sections[k];
    }
    require(!parts.empty() && total.may_equal(x.dim(axis)), "the sections {} do not add up to axis {} of {}", sections,
            axis, x);
    return parts;
  }
  Gradients gradient(const Backward& b) const {
    Values parts;
    for (size_t k = 0; k < sections.size(); ++k)
      parts.push_back(b.dout(k).defined() ? b.dout(k) : zeros_like(b.output(k)));
    return {concat(parts, axis)};
  }
  Values decompose(const Value& x) const {
    Values parts;
    Dim start = 0;
    for (const Dim& size : sections) parts.push_back(section(x, axis, std::exchange(start, start + size), size));
    return parts;
  }
  Values batch(const Batch& b) const { return b.along(*this); }
};

}  // namespace

TensorType Concat::infer(const InputTypes& parts) const {
  const auto first = std::ranges::find_if(parts, [](const TensorType* part) { return !is_placeholder(*part); });
  const TensorType& model = first != parts.end() ? **first : *parts[0];
  const int64_t along = normalize_axis(axis, model);
  TensorType y = model;
  Dim total = 0;
  for (const TensorType* part : parts) {
    require_same_dtype(model, part);
    if (is_placeholder(*part)) continue;
    if (part->rank() == y.rank()) y.shape[along] = part->shape[along];
    require(may_equal(part->shape, y.shape), "{} and {} differ in more than axis {}", model, *part, axis);
    total = total + part->shape[along];
  }
  y.shape[along] = total;
  return y;
}

Gradients Concat::gradient(const Backward& b) const {
  Gradients gradients(b.inputs().size());
  Dim start = 0;
  for (size_t k = 0; k < gradients.size(); ++k) {
    const Value& part = b.input(k);
    const Dim size = is_placeholder(part.type()) ? 0 : part.dim(axis);
    if (b.wants(k)) gradients[k] = size == 0 ? zeros_like(part) : section(b.dout(), axis, start, size);
    start = start + size;
  }
  return gradients;
}

Value Concat::batch(const Batch& b) const {
  Values parts;
  for (size_t k = 0; k < b.inputs.size(); ++k) {
    if (b.types[k]->rank() == b.results[0].rank()) parts.push_back(b.mapped(k));
  }
  return concat(parts, normalize_axis(axis, b.results[0]) + 1);
}

void register_concat_ops(OpRegistry& ops) { ops.add<Concat, Stack, Split>(); }

}  // namespace detail

Value concat(const Values& parts, int64_t axis, Location where) { return apply_op(detail::Concat{axis}, parts, where); }

Value stack(const Values& parts, int64_t axis, Location where) { return apply_op(detail::Stack{axis}, parts, where); }

Values split(const Located& x, const Shape& sections, int64_t axis) {
  return apply_all(detail::Split{sections, axis}, {x}, x.where);
}

Value stack(std::initializer_list<Operand> parts, int64_t axis) {
  return apply_to_operands(detail::Stack{axis}, parts);
}

Values chunk(const Located& x, int64_t count, int64_t axis) {
  require(count > 0 && axis >= -x.rank() && axis < x.rank(), "chunk: cannot cut axis {} of {} into {} parts{}", axis,
          x.type(), count, detail::at_line(x.where));
  const Dim size = (x.dim(axis) + count - 1) / count;
  Shape sections;
  for (int64_t k = 0; k < count; ++k) sections.push_back(min(size * (k + 1), x.dim(axis)) - min(size * k, x.dim(axis)));
  return split(x, sections, axis);
}

}  // namespace weft
