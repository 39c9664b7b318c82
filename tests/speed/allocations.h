#pragma once

#include <cstdint>
#include <optional>

namespace weft::testing {

/// How often any thread or library has allocated so far. It is unknown under a sanitizer, which has its own allocator.
std::optional<int64_t> allocation_count();

}  // namespace weft::testing
