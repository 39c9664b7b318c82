// The public part of this floor.
#pragma once

#include "weft/autograd/control/cond.h"
#include "weft/autograd/control/scan.h"
#include "weft/autograd/control/while_loop.h"
#include "weft/autograd/custom_gradient.h"
#include "weft/autograd/grad.h"
#include "weft/autograd/gradcheck/gradcheck.h"
#include "weft/autograd/jacobian.h"
#include "weft/autograd/recompute.h"
#include "weft/autograd/solvers/ode.h"
#include "weft/autograd/solvers/roots.h"
#include "weft/autograd/sparse/sparse.h"
#include "weft/autograd/vmap/vmap.h"
