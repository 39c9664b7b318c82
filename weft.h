// All of Weft's public API. What is in weft::detail, or in a header that this one does not reach, is not public.
#pragma once

#include "weft/autograd/autograd.h"
#include "weft/backends/compile.h"
#include "weft/core/graph/op.h"
#include "weft/core/graph/print.h"
#include "weft/io/npy.h"
#include "weft/io/onnx.h"
#include "weft/io/safetensors.h"
#include "weft/io/saved_graph.h"
#include "weft/nn/nn.h"
#include "weft/ops/ops.h"
