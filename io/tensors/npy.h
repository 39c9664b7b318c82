// NumPy's formats: npy for one array, and npz for several with names.
#pragma once

#include <string>

#include "weft/core/tensor/tensor.h"
#include "weft/io/tensors/safetensors.h"

namespace weft {

/// Reads a file of version 1, 2 or 3, in either byte order, and in C or Fortran order. Throws if it is broken, or
/// holds objects, records or a dtype that Weft lacks.
Tensor load_npy(const std::string& path);

/// Writes a file atomically. The format has every dtype but bf16.
void save_npy(const std::string& path, const Tensor& tensor);

/// Reads what NumPy's `savez` or `savez_compressed` wrote.
NamedTensors load_npz(const std::string& path);
/// Writes a file as `savez` does, atomically. Throws if there are no tensors, or if one is bf16.
void save_npz(const std::string& path, const NamedTensors& tensors);

}  // namespace weft
