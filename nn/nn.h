// The public part of this floor.
#pragma once

#include "weft/nn/ctc.h"
#include "weft/nn/layers/attention.h"
#include "weft/nn/layers/layers.h"
#include "weft/nn/layers/norms.h"
#include "weft/nn/layers/recurrent.h"
#include "weft/nn/optim/lbfgs.h"
#include "weft/nn/optim/optim.h"
#include "weft/nn/parallel/data_parallel.h"
#include "weft/nn/train/batches.h"
#include "weft/nn/train/checkpoint.h"
#include "weft/nn/train/mixed_precision.h"
#include "weft/nn/train/progress.h"
