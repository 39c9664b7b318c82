// The public part of this floor.
#pragma once

#include "weft/autograd/grad.h"
