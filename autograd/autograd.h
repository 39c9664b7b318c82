// The public part of this floor.
#pragma once

#include "weft/autograd/control/scan.h"
#include "weft/autograd/custom_gradient.h"
#include "weft/autograd/grad.h"
#include "weft/autograd/gradcheck/gradcheck.h"
#include "weft/autograd/jacobian.h"
