#include "weft/backends/machine/code.h"

#include <cstring>
#include <mutex>
#include <string>
#include <type_traits>
#include <unordered_map>

#include <sys/mman.h>

#include "weft/backends/machine/registers.h"
#include "weft/core/message.h"

namespace weft::detail::machine {
namespace {

std::string key_of(const Routine& routine) {
  static_assert(std::has_unique_object_representations_v<Operation>);
  std::string key(reinterpret_cast<const char*>(routine.operations.data()),
                  routine.operations.size() * sizeof(Operation));
  key.append(reinterpret_cast<const char*>(routine.cursors.data()), routine.cursors.size());
  return key +
         message(" {} {} {} {}", routine.cursors.size(), routine.vector_bytes, routine.lanes, routine.frame_bytes);
}

/// The code that some plan still holds.
class LiveCode {
 public:
  std::shared_ptr<const Code> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = code_.find(key);
    return found != code_.end() ? found->second.lock() : nullptr;
  }

  void add(std::string key, const std::shared_ptr<const Code>& code) {
    const std::scoped_lock lock(mutex_);
    bytes_since_sweep_ += key.size();
    if (bytes_since_sweep_ > code_.size() * sweep_bytes_per_entry) {
      std::erase_if(code_, [](const auto& entry) { return entry.second.expired(); });
      bytes_since_sweep_ = 0;
    }
    code_[std::move(key)] = code;
  }

 private:
  static constexpr size_t sweep_bytes_per_entry = 256;

  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const Code>> code_;
  size_t bytes_since_sweep_ = 0;
};

}  // namespace

std::shared_ptr<const Code> Code::of(Routine routine, const Target& target) {
  // It is never destroyed, as a global's destructor may yet make a plan.
  static auto* const live = new LiveCode;
  std::string key = key_of(routine);
  if (auto known = live->find(key)) return known;
  assign_registers(routine, target.registers);
  auto code = std::make_shared<const Code>(target.encode(routine, target), routine.frame_bytes);
  if (code->entry_ == nullptr) return nullptr;
  live->add(std::move(key), code);
  return code;
}

Code::Code(std::span<const uint8_t> bytes, int64_t frame_bytes)
    : pages_(mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
      size_(bytes.size()),
      frame_bytes_(frame_bytes) {
  if (pages_ == MAP_FAILED) return;
  auto* first = static_cast<char*>(std::memcpy(pages_, bytes.data(), size_));
  __builtin___clear_cache(first, first + size_);
  if (mprotect(pages_, size_, PROT_READ | PROT_EXEC) == 0) entry_ = reinterpret_cast<Entry>(pages_);
}

Code::~Code() {
  if (pages_ != MAP_FAILED) munmap(pages_, size_);
}

}  // namespace weft::detail::machine
