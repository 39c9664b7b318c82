#include "speed/allocations.h"

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdlib>

#if defined(__has_feature)
#define WEFT_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define WEFT_SANITIZED 1
#else
#define WEFT_SANITIZED 0
#endif

#if defined(__GLIBC__) && !WEFT_SANITIZED
namespace {

std::atomic<int64_t> count;

void* counted(void* block) {
  ++count;
  return block;
}

}  // namespace

// A program's own definitions of these take the place of glibc's in every library.
// NOLINTBEGIN(*-reserved-identifier, cert-dcl*, readability-*)
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t items, size_t bytes);
void* __libc_realloc(void* block, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept { return counted(__libc_malloc(bytes)); }
void* calloc(size_t items, size_t bytes) noexcept { return counted(__libc_calloc(items, bytes)); }
void* realloc(void* block, size_t bytes) noexcept { return counted(__libc_realloc(block, bytes)); }
void* memalign(size_t alignment, size_t bytes) noexcept { return counted(__libc_memalign(alignment, bytes)); }
void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return memalign(alignment, bytes); }
int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  *block = memalign(alignment, bytes);
  return *block != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND(*-reserved-identifier, cert-dcl*, readability-*)

std::optional<int64_t> weft::testing::allocation_count() { return count.load(); }
#else
std::optional<int64_t> weft::testing::allocation_count() { return std::nullopt; }
#endif
