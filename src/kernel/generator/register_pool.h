// Hands out a generator's registers, so that no two values can share one by mistake.
#pragma once

#include <bit>

#include "base/check.h"
#include "base/numbers.h"

namespace briskgemm {

// The free registers of one kind.
class RegisterPool {
 public:
  // `registers` has a bit for each one that may be claimed.
  explicit RegisterPool(u32 registers) : free_(registers) {}

  int free_count() const { return std::popcount(free_); }

 private:
  friend class RegisterClaims;
  u32 free_;
};

// Holds the registers that it claims until its scope ends.
class RegisterClaims {
 public:
  explicit RegisterClaims(RegisterPool& pool) : pool_(pool) {}
  ~RegisterClaims() { pool_.free_ |= held_; }
  RegisterClaims(const RegisterClaims&) = delete;
  RegisterClaims& operator=(const RegisterClaims&) = delete;

  // The number of the lowest free register.
  int claim() {
    expect(pool_.free_ != 0, "a kernel's values fit the registers");
    return claim(std::countr_zero(pool_.free_));
  }

  // The number of the highest free register.
  int claim_highest() {
    expect(pool_.free_ != 0, "a kernel's values fit the registers");
    return claim(31 - std::countl_zero(pool_.free_));
  }

  // For a register that an instruction or the calling convention prescribes.
  int claim(int number) {
    const u32 bit = u32{1} << number;
    expect((pool_.free_ & bit) != 0, "no two values of a kernel share a register");
    pool_.free_ &= ~bit;
    held_ |= bit;
    return number;
  }

 private:
  RegisterPool& pool_;
  u32 held_ = 0;
};

}  // namespace briskgemm
