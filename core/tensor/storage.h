#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weft::detail {

/// A cache line, and the widest vector.
inline constexpr int64_t storage_alignment = 64;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t size, int64_t multiple) { return ceil_div(size, multiple) * multiple; }

/// Aligned host memory with arbitrary contents. Throws an Error when there is too little.
std::shared_ptr<std::byte> allocate_host(int64_t bytes);

}  // namespace weft::detail
