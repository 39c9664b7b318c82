// NumPy's npy format: one array.
#pragma once

#include <string>

#include "weft/core/tensor/tensor.h"

namespace weft {

/// Reads a file of version 1, 2 or 3, in either byte order, and in C or Fortran order.
Tensor load_npy(const std::string& path);

/// Writes a file atomically. The format has every dtype but bf16.
void save_npy(const std::string& path, const Tensor& tensor);

}  // namespace weft
