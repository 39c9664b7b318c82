#include "weft/core/tensor/storage.h"

#include <new>

#include "weft/core/error.h"

namespace weft::detail {

std::shared_ptr<std::byte> allocate_host(int64_t bytes) {
  static constexpr std::align_val_t alignment{storage_alignment};
  void* memory = ::operator new(bytes, alignment, std::nothrow);
  require(memory != nullptr, "out of memory: cannot allocate {} bytes", bytes);
  return {static_cast<std::byte*>(memory), [](std::byte* owned) { ::operator delete(owned, alignment); }};
}

}  // namespace weft::detail
