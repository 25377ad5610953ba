#include "os/executable_memory.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "os/system.h"

namespace briskgemm {
namespace {

// Zeros before the code. The UBSan of clang 17 and later reads the 8 bytes before each function
// that is called through a pointer. A whole cache line keeps the code aligned.
constexpr i64 kLeadBytes = 64;

constinit std::atomic<bool> is_refused = false;
constinit std::atomic<bool> last_attempt_failed = false;

}  // namespace

ExecutableCode::ExecutableCode(std::span<const u8> code)
    : mapped_bytes_(kLeadBytes + std::ssize(code)) {
  std::vector<u8> image(mapped_bytes_);
  std::copy(code.begin(), code.end(), image.begin() + kLeadBytes);
  const os::CodePages mapped = os::map_code(image);
  pages_ = mapped.pages;
  last_attempt_failed = pages_ == nullptr;
  if (mapped.is_refused) is_refused = true;
  if (pages_ == nullptr) return;
  // On Arm this cleans the data cache, invalidates the instruction caches of all cores, and waits
  // until they have done so. On x86 it is nothing.
  auto* const begin = reinterpret_cast<char*>(pages_);
  __builtin___clear_cache(begin, begin + mapped_bytes_);
}

ExecutableCode::~ExecutableCode() {
  if (pages_ != nullptr) os::unmap_pages(pages_, mapped_bytes_);
}

void* ExecutableCode::start() const { return pages_ != nullptr ? pages_ + kLeadBytes : nullptr; }

bool code_is_refused() { return is_refused; }

bool can_map_code() {
  if (is_refused) return false;
  if (!last_attempt_failed) return true;
  return ExecutableCode(std::span<const u8>()).start() != nullptr;
}

}  // namespace briskgemm
