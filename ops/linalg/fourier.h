// Discrete Fourier transforms of any length along one axis, in float64 on the host, which a device falls back to.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// The transform of floats or complex numbers, and its inverse, which divides by the length. Both give complex numbers.
Value fft(const Located& x, int64_t axis = -1);
Value ifft(const Located& x, int64_t axis = -1);
/// The first `length / 2 + 1` frequencies of floats.
Value rfft(const Located& x, int64_t axis = -1);
/// The `length` floats that have those frequencies. Missing ones are 0, and further ones are dropped.
Value irfft(const Located& x, const Dim& length, int64_t axis = -1);

}  // namespace weft
