// The loop over time of one recurrent layer in one direction. Not public API.
#pragma once

#include "weft/core/graph/value.h"

namespace weft::detail {

/// `drive` is the input's part of the gates, [time, batch, gates * hidden]. The states are [batch, hidden]: h and c for
/// an LSTM, and h alone for a GRU. Gives h at each time, and then the last states.
Values recur(const Value& drive, const Value& weight, const Value& bias, const Values& states, bool reverse);

}  // namespace weft::detail
