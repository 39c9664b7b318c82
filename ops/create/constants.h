#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// A value filled with one number, which the dtype must be able to hold.
Value full(const Graph& graph, const Shape& shape, const Scalar& value, DType dtype = f32, Location where = {});
/// A value filled with 0.
Value zeros(const Graph& graph, const Shape& shape, DType dtype = f32, Location where = {});
/// A value filled with 1.
Value ones(const Graph& graph, const Shape& shape, DType dtype = f32, Location where = {});

/// A value of `x`'s type, filled with one number. It does not depend on `x`'s elements.
Value full_like(const Located& x, const Scalar& value);
/// Zeros of `x`'s type.
Value zeros_like(const Located& x);
/// Ones of `x`'s type.
Value ones_like(const Located& x);

/// 0, 1, ... up to but not including `end`.
Value arange(const Graph& graph, const Dim& end, DType dtype = i64, Location where = {});
/// `start`, `start + step`, ... up to but not including `end`. The step may be negative, but not 0.
Value arange(const Graph& graph, const Dim& start, const Dim& end, int64_t step = 1, DType dtype = i64,
             Location where = {});
/// `count` evenly spaced numbers from `start` to `end`, both included.
Value linspace(const Graph& graph, double start, double end, const Dim& count, DType dtype = f32, Location where = {});
/// The identity matrix, of [size, size].
Value eye(const Graph& graph, const Dim& size, DType dtype = f32, Location where = {});

/// A size as a 0-D value. The dtype must be able to hold it.
Value size_value(const Graph& graph, const Dim& size, DType dtype = i64, Location where = {});

}  // namespace weft
