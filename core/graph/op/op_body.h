// Adapts a plain struct of attributes and methods to the interface that graphs use. Nothing here is public API.
#pragma once

#include <utility>
#include <vector>

#include "weft/core/graph/op/backward.h"
#include "weft/core/graph/op/fields.h"
#include "weft/core/graph/op/signature.h"

namespace weft {

/// The type of each input of a node, null where it is absent.
using InputTypes = std::vector<const TensorType*>;

namespace detail {

class Batch;

class OpBody {
 public:
  explicit OpBody(const Signature& signature) : op_signature(&signature) {}
  virtual ~OpBody() = default;

  virtual OpBody* new_copy() const = 0;
  virtual void list_fields(Fields& fields) = 0;
  virtual bool can_resolve() const = 0;
  virtual void call_resolve(const InputTypes& inputs) = 0;
  virtual std::vector<TensorType> call_infer(const InputTypes& inputs) const = 0;
  virtual bool has_gradient() const = 0;
  virtual Gradients call_gradient(const Backward& backward) const = 0;
  virtual bool has_decomposition() const = 0;
  virtual Values call_decompose(const Graph& graph, const Values& inputs) const = 0;
  virtual Values call_simplify(const Values& inputs) const = 0;
  virtual Values call_batch(const Batch& batch) const = 0;

  const Signature* op_signature;
};

[[noreturn]] void fail_required_input(size_t position);

/// Picks what a method's parameter asks for: all inputs, or the one at its position.
template <class Parameter, class List>
decltype(auto) argument(const List& inputs, size_t position) {
  using Plain = std::remove_cvref_t<Parameter>;
  if constexpr (std::is_same_v<Plain, List>) {
    return (inputs);
  } else if constexpr (std::is_same_v<Plain, TensorType>) {
    if (position >= inputs.size() || inputs[position] == nullptr) fail_required_input(position);
    return (*inputs[position]);
  } else {
    return inputs.at(position);
  }
}

template <class... Parameters, class Self, class Method, class List>
auto call_spread(Self& self, Method method, const List& inputs) {
  return [&]<size_t... position>(std::index_sequence<position...>) {
    return (self.*method)(argument<Parameters>(inputs, position)...);
  }
  (std::index_sequence_for<Parameters...>());
}

template <class Self, class Result, class Class, class... Parameters, class List>
Result call_method(const Self& self, Result (Class::*method)(Parameters...) const, const List& inputs) {
  return call_spread<Parameters...>(self, method, inputs);
}

template <class Self, class Class, class... Parameters>
void call_method(Self& self, void (Class::*method)(Parameters...), const InputTypes& inputs) {
  call_spread<Parameters...>(self, method, inputs);
}

std::vector<TensorType> as_list(TensorType type);
inline std::vector<TensorType> as_list(std::vector<TensorType> types) { return types; }
Values as_list(const Value& value);
inline Values as_list(Values values) { return values; }

template <class T>
class OpModel final : public OpBody, public T {
 public:
  OpModel(const Signature& signature, T attributes) : OpBody(signature), T(std::move(attributes)) {}

  OpBody* new_copy() const override { return new OpModel(*this); }

  void list_fields(Fields& list) override {
    if constexpr (requires { &T::fields; }) T::fields(list);
  }

  bool can_resolve() const override {
    return requires { &T::resolve; };
  }
  void call_resolve(const InputTypes& inputs) override {
    if constexpr (requires { &T::resolve; }) call_method(*this, &T::resolve, inputs);
  }

  std::vector<TensorType> call_infer(const InputTypes& inputs) const override {
    return as_list(call_method(*this, &T::infer, inputs));
  }

  bool has_gradient() const override {
    return requires { &T::gradient; };
  }
  Gradients call_gradient(const Backward& backward) const override {
    if constexpr (requires { &T::gradient; }) return T::gradient(backward);
    return {};
  }

  bool has_decomposition() const override {
    return requires { &T::decompose; };
  }
  Values call_decompose(const Graph& graph, const Values& inputs) const override {
    // NOLINTNEXTLINE(bugprone-branch-clone): both are empty where T has no decomposition.
    if constexpr (requires(const T& op) { op.decompose(graph); }) {
      return as_list(T::decompose(graph));
    } else if constexpr (requires { &T::decompose; }) {
      return as_list(call_method(*this, &T::decompose, inputs));
    }
    return {};
  }

  Values call_batch(const Batch& members) const override {
    if constexpr (requires(const T& op) { op.batch(members); }) return as_list(T::batch(members));
    return {};
  }
  Values call_simplify(const Values& inputs) const override {
    if constexpr (requires { &T::simplify; }) return as_list(call_method(*this, &T::simplify, inputs));
    return {};
  }
};

}  // namespace detail
}  // namespace weft
