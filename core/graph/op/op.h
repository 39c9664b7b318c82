#pragma once

#include <functional>
#include <memory>
#include <string>

#include "weft/core/graph/graph.h"
#include "weft/core/graph/op/op_body.h"

namespace weft {

/// An operation with its attributes. It is made from a struct that has
///
///     static constexpr auto signature = "linear(x, weight, bias?) -> y";
///     TensorType infer(const TensorType& x, const TensorType& weight, const TensorType* bias) const;
///
/// and any of
///
///     void fields(Fields& f);                        // every attribute, if it has any
///     Gradients gradient(const Backward& b) const;   // its rule
///     Value decompose(const Value& x, ...) const;    // the same result from other ops
///     Value simplify(const Value& x, ...) const;     // a cheaper equal at these real sizes, or Value()
///     void resolve(const TensorType& x, ...);        // settles attributes, once, as the node is added
///     static constexpr OpTraits traits{...};
///
/// In the signature, `name?` is optional and `name...` is variadic. `name: constant` has a zero gradient,
/// `name: index` holds integers or a mask, and of `name: shape` only the type is read. A method may take all inputs as
/// one `InputTypes` or `Values`, and return a vector if there are several outputs. A rule that returns no gradients at
/// all leaves that node to its decomposition.
class Op {
 public:
  template <class T>
  requires requires { T::signature; }
  Op(T attributes) : Op(signature_of<T>(), std::move(attributes)) {}

  /// For one struct that serves a table of ops. Not public API.
  template <class T>
  Op(const detail::Signature& signature, T attributes) : Op(new detail::OpModel<T>(signature, std::move(attributes))) {}

  const std::string& name() const { return signature().name; }

  /// The attributes, if the op was made from a T or from a struct derived from T. Otherwise null.
  template <class T>
  const T* get_if() const {
    return dynamic_cast<const T*>(body_.get());
  }
  /// The attributes, which must be a T.
  template <class T>
  const T& get() const {
    const T* attributes = get_if<T>();
    require(attributes != nullptr, "{}: its attributes are of another type", name());
    return *attributes;
  }

  // The rest is not public API.

  const detail::Signature& signature() const { return *body_->op_signature; }
  const detail::OpBody& body() const { return *body_; }
  /// The attributes, to be read only.
  std::vector<detail::Field> fields() const;
  /// A copy whose attributes `edit` has changed.
  Op edited(const std::function<void(const detail::Field&)>& edit) const;
  /// The op with its attributes settled for these inputs.
  Op resolved(const InputTypes& inputs) const;

 private:
  explicit Op(detail::OpBody* body);

  template <class T>
  static const detail::Signature& signature_of() {
    static const detail::Signature& signature = []() -> const detail::Signature& {
      if constexpr (requires { T::traits; }) return detail::parse_signature(T::signature, T::traits);
      return detail::parse_signature(T::signature, {});
    }();
    return signature;
  }

  std::shared_ptr<detail::OpBody> body_;
};

/// Adds a node to `graph` and returns its outputs. Throws if the op's inference refuses the inputs.
Values apply_all(const Graph& graph, const Op& op, const Values& inputs, Location where = {});
/// The same, in the graph of the inputs.
Values apply_all(const Op& op, const Values& inputs, Location where = {});
/// Adds a node to the graph of its inputs and returns its first output.
Value apply_op(const Op& op, const Values& inputs, Location where = {});

/// The name and the attributes: "flatten{start_axis=1, stop_axis=-1}".
std::string to_string(const Op& op);

}  // namespace weft
