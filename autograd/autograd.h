// The public part of this floor.
#pragma once

#include "weft/autograd/custom_gradient.h"
#include "weft/autograd/grad.h"
#include "weft/autograd/gradcheck.h"
#include "weft/autograd/jacobian.h"
#include "weft/autograd/scan.h"
