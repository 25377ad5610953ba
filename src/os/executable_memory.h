#pragma once

#include <span>

#include "base/numbers.h"

namespace briskgemm {

// Owns an executable copy of some machine code, if the host allows one.
class ExecutableCode {
 public:
  // Throws std::bad_alloc if there is no memory left.
  explicit ExecutableCode(std::span<const u8> code);
  ~ExecutableCode();
  ExecutableCode(const ExecutableCode&) = delete;
  ExecutableCode& operator=(const ExecutableCode&) = delete;

  // The code's first byte, 64-byte aligned. Null if it could not be mapped.
  void* start() const;

 private:
  u8* pages_;
  i64 mapped_bytes_;
};

// A thread must call this after it has learnt of an ExecutableCode from another, and before it runs
// it. The maker has brought every core's caches up to date, but an Arm core may have fetched
// instructions before that, which only the core itself can discard. No memory order does it.
inline void discard_fetched_instructions() {
#ifdef __aarch64__
  asm volatile("isb" : : : "memory");
#endif
}

// Whether the host has forbidden executable memory. That is for good.
bool code_is_refused();

// Whether it is worth generating code now. After a failure that may pass, such as a lack of file
// descriptors, this tries to map a page, which costs far less than generating in vain.
bool can_map_code();

}  // namespace briskgemm
