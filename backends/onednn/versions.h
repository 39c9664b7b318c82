// The differences between oneDNN 2 and 3.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>

namespace weft::detail::onednn {

/// The descriptor of a primitive. `hint` is none, or the forward descriptor that a backward one needs.
template <class Kind, class... Hint>
auto describer(const dnnl::engine& engine, const dnnl::primitive_attr& attributes, const Hint&... hint) {
  return [=](const auto&... operands) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Kind::primitive_desc(engine, operands..., hint..., attributes);
#else
    return typename Kind::primitive_desc(typename Kind::desc(operands...), attributes, engine, hint...);
#endif
  };
}

}  // namespace weft::detail::onednn
