// All of Weft's public API. What is in weft::detail, or in a header that this one does not reach, is not public.
#pragma once

#include "weft/autograd/autograd.h"
#include "weft/backends/compile.h"
#include "weft/core/graph/op/op.h"
#include "weft/core/graph/print.h"
#include "weft/io/c/c_export.h"
#include "weft/io/graph/saved_graph.h"
#include "weft/io/onnx/onnx.h"
#include "weft/io/tensors/npy.h"
#include "weft/io/tensors/safetensors.h"
#include "weft/nn/nn.h"
#include "weft/ops/ops.h"
#include "weft/ops/traced.h"
