// Functions of each element. Those of analysis take floats, and all but `erf` take complex numbers.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// -x. Integers wrap.
Value neg(const Located& x);
inline Value operator-(const Located& x) { return neg(x); }
/// |x|, which is real for complex numbers. Its gradient at 0 is 0.
Value abs(const Located& x);
/// -1, 0 or 1, in the dtype of x, which is not complex. It is 0 for NaN, and its gradient is zero.
Value sign(const Located& x);
/// x * x.
Value square(const Located& x);
/// 1 / x, of floats or complex numbers.
Value reciprocal(const Located& x);
/// 1 / sqrt(x).
Value rsqrt(const Located& x);

/// The functions of <cmath>.
Value sqrt(const Located& x);
Value exp(const Located& x);
Value expm1(const Located& x);
Value log(const Located& x);
Value log1p(const Located& x);
Value sin(const Located& x);
Value cos(const Located& x);
Value tan(const Located& x);
Value asin(const Located& x);
Value acos(const Located& x);
Value atan(const Located& x);
Value sinh(const Located& x);
Value cosh(const Located& x);
Value tanh(const Located& x);
Value asinh(const Located& x);
Value erf(const Located& x);

/// Rounding, with a zero gradient. `round` goes to the even neighbour on a tie.
Value floor(const Located& x);
Value ceil(const Located& x);
Value round(const Located& x);

/// The parts and the conjugate of complex numbers. `real` and `conj` leave other numbers as they are.
Value real(const Located& x);
Value imag(const Located& x);
Value conj(const Located& x);

/// Converts to another dtype. Floats become integers toward zero, and complex numbers lose their imaginary part.
Value cast(const Located& x, DType dtype);

/// `x`, with a zero gradient.
Value stop_gradient(const Located& x);

}  // namespace weft
