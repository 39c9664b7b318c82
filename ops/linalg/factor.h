// Functions of the real matrices in the last two axes. They compute in float64 on the host, which a device falls back
// to. Where a derivative does not exist, as of vectors at repeated values, it is NaN.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// The inverse. A singular matrix is a NumericalError of the run. `solve` is faster and more accurate where it serves.
Value inverse(const Located& a);
/// The determinants, [...], of [..., n, n]. Their derivatives hold at singular matrices too.
Value det(const Located& a);

struct SignedLog {
  Value sign, log;
};
/// The determinant's sign, and the logarithm of its magnitude, which does not overflow.
SignedLog slogdet(const Located& a);
/// The logarithm of the determinant, which is NaN if that is negative.
Value logdet(const Located& a);
/// The exponential of square matrices.
Value matrix_exp(const Located& a);

struct QrResult {
  Value q, r;
};
/// The reduced QR decomposition of [..., m, n]: q is [..., m, k] and r is [..., k, n], for k = min(m, n). The diagonal
/// of r is not negative. Derivatives need its full rank.
QrResult qr(const Located& a);

struct EighResult {
  Value values, vectors;
};
/// The eigenvalues, [..., n], and eigenvectors, [..., n, n], of the symmetric part of a. The values ascend. Each vector
/// is a column, whose largest element is positive.
EighResult eigh(const Located& a);

struct SvdResult {
  Value u, s, vt;
};
/// The reduced singular value decomposition of [..., m, n]: u is [..., m, k], s is [..., k] and vt is [..., k, n], for
/// k = min(m, n). s descends, and the largest element of each column of u is positive.
SvdResult svd(const Located& a);

/// The x that brings `matmul(a, x)` nearest to b, which holds matrices or is one vector. a has full column rank.
Value lstsq(const Operand& a, const Operand& b);

}  // namespace weft
