// The public part of this floor.
#pragma once

#include "weft/nn/layers.h"
#include "weft/nn/optim.h"
