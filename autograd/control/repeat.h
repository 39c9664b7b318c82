#pragma once

#include "weft/autograd/control/while_loop.h"

namespace weft::detail {

/// `while_loop`, for a function that is built on it. `problem` is the error if the condition still holds after
/// `max_steps` steps. If it is empty, the loop stops there.
Values repeat_while(const ValueList& state, const GraphFunction& condition, const GraphFunction& body,
                    const Dim& max_steps, const std::string& problem);

}  // namespace weft::detail
