// What the formats of tensor files share. Not public API.
#pragma once

#include <algorithm>
#include <bit>

#include "weft/core/tensor/sizes.h"
#include "weft/core/tensor/tensor.h"
#include "weft/io/file.h"

namespace weft::detail {

static_assert(std::endian::native == std::endian::little, "files are written as they lie in memory");

/// The bytes of a tensor. Throws if it is past the limits.
inline int64_t byte_count(DType dtype, const Sizes& sizes) {
  check_limits({dtype, shape_of(sizes)});
  return product(sizes) * size_of(dtype);
}

template <class Integer>
Integer read_integer(InputFile& file) {
  Integer number = 0;
  file.read(std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

/// In a file any byte but 0 is true. A C++ bool must be 0 or 1.
inline void make_bools(std::span<std::byte> bytes) {
  for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
}

Tensor read_npy(InputFile file);
/// What comes before the tensor's elements in an npy file. The path is for errors.
std::string npy_header(const std::string& path, const Tensor& tensor);

}  // namespace weft::detail
