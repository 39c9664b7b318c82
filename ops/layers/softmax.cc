#include "weft/ops/builtin.h"
#include "weft/ops/layers/softmax_op.h"

namespace weft {

void detail::register_softmax_ops(OpRegistry& ops) { ops.add<Softmax, SoftmaxGrad, LogSoftmax, LogSoftmaxGrad>(); }

Value softmax(const Located& x, int64_t axis) { return apply_op(detail::Softmax{{axis}}, {x}, x.where); }

Value log_softmax(const Located& x, int64_t axis) { return apply_op(detail::LogSoftmax{{axis}}, {x}, x.where); }

}  // namespace weft
