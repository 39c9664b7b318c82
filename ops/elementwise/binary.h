// Functions of two operands of one dtype, which broadcast as in NumPy.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Arithmetic. Integers wrap, and `divide` does not take them. Unless `axis` is -1, the operand of lower rank starts
/// at that axis of the other, where it would otherwise end at the last.
Value add(const Operand& x, const Operand& y, int64_t axis = -1);
Value multiply(const Operand& x, const Operand& y, int64_t axis = -1);
Value divide(const Operand& x, const Operand& y, int64_t axis = -1);
inline Value operator+(const Operand& x, const Operand& y) { return add(x, y); }
inline Value operator*(const Operand& x, const Operand& y) { return multiply(x, y); }
inline Value operator/(const Operand& x, const Operand& y) { return divide(x, y); }
inline Value& operator+=(Value& x, const Operand& y) { return x = add({x, y.where()}, y); }
inline Value& operator*=(Value& x, const Operand& y) { return x = multiply({x, y.where()}, y); }
inline Value& operator/=(Value& x, const Operand& y) { return x = divide({x, y.where()}, y); }

/// x to the power y. The gradient of y is 0 where x is 0.
Value pow(const Operand& x, const Operand& y);
/// The larger and the smaller operand. NaN wins, and a tie shares the gradient.
Value maximum(const Operand& x, const Operand& y);
Value minimum(const Operand& x, const Operand& y);
/// log(exp(x) + exp(y)), without overflow. Where both are -inf, the gradients are 0.
Value logaddexp(const Operand& x, const Operand& y);
/// The angle of the point (x, y), in [-pi, pi].
Value atan2(const Operand& y, const Operand& x);
/// What is left of x after division by y, with the sign of y. An integer y of 0 is an error.
Value remainder(const Operand& x, const Operand& y);
/// The complex number with these parts, which are f32 or f64.
Value complex(const Operand& real, const Operand& imag);

}  // namespace weft
