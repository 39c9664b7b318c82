// The public part of this floor.
#pragma once

#include "weft/nn/attention.h"
#include "weft/nn/batches.h"
#include "weft/nn/checkpoint.h"
#include "weft/nn/data_parallel.h"
#include "weft/nn/layers.h"
#include "weft/nn/lbfgs.h"
#include "weft/nn/mixed_precision.h"
#include "weft/nn/norms.h"
#include "weft/nn/optim.h"
#include "weft/nn/progress.h"
#include "weft/nn/recurrent.h"
