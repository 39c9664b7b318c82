#pragma once

#include "weft/core/graph/value.h"

namespace weft {

/// The loss of connectionist temporal classification, one for each sequence. `log_probs` is [time, batch, classes] and
/// need not be normalised, `targets` is [batch, labels], and the lengths are [batch]. A target that no path gives has
/// an infinite loss and no gradient. A length or a label that is out of range is an error of the run.
Value ctc_loss(const Located& log_probs, const Value& targets, const Value& lengths, const Value& target_lengths,
               int64_t blank = 0);

}  // namespace weft
