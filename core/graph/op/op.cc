#include "weft/core/graph/op/op.h"

#include "weft/core/graph/op/attributes.h"

namespace weft {

Op::Op(detail::OpBody* body) : body_(body) {}

void Fields::add(const detail::Field& field) { list_.push_back(field); }

std::vector<detail::Field> Op::fields() const {
  Fields fields;
  body_->list_fields(fields);
  return std::move(fields.list_);
}

Op Op::edited(const std::function<void(const detail::Field&)>& edit) const {
  Op copy(body_->new_copy());
  for (const detail::Field& field : copy.fields()) edit(field);
  return copy;
}

Op Op::resolved(const InputTypes& inputs) const {
  if (!body_->can_resolve()) return *this;
  Op copy(body_->new_copy());
  copy.body_->call_resolve(inputs);
  return copy;
}

std::string to_string(const Op& op) {
  std::vector<std::string> attributes;
  for (const detail::Field& field : op.fields()) {
    attributes.push_back(std::string(field.name) + "=" + detail::value_text(field));
  }
  return attributes.empty() ? op.name() : op.name() + "{" + detail::join(attributes) + "}";
}

namespace detail {

void fail_required_input(size_t position) { fail("its method needs input {}, which is absent", position); }

std::vector<TensorType> as_list(TensorType type) {
  std::vector<TensorType> types;
  types.push_back(std::move(type));
  return types;
}

Values as_list(const Value& value) { return value.defined() ? Values{value} : Values{}; }

}  // namespace detail
}  // namespace weft
