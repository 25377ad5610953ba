#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "support/seeded_random.h"

namespace briskgemm::test {

// FNV-1a.
class Digest {
 public:
  void add(const void* data, std::size_t bytes) {
    for (std::size_t i = 0; i < bytes; ++i) {
      value_ = (value_ ^ static_cast<const std::uint8_t*>(data)[i]) * 0x100000001B3U;
    }
  }
  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0xCBF29CE484222325U;
};

// A seeded case, whose results are compared by their digest.
//
// Draw one number in a statement: compilers evaluate a call's arguments in different orders.
struct HashedTrial {
  // Puts a value on the trial's line, so that a difference can be traced to its arguments.
  template <class Number>
  Number note(const char* name, Number value) {
    notes += std::string(" ") + name + "=" + std::to_string(value);
    return value;
  }
  int choose(const char* name, int least, int most) {
    return note(name, random.between(least, most));
  }
  bool choose_flag(const char* name) { return note(name, random.one_in(2)); }

  // Adds a result's bits to the digest.
  template <class Number>
  void record(Number value) {
    static_assert(std::is_arithmetic_v<Number>);
    digest.add(&value, sizeof value);
  }
  template <class Number>
  void record(const std::vector<Number>& values) {
    for (const Number value : values) record(value);
  }

  SeededRandom random;
  std::string notes;
  Digest digest;
};

}  // namespace briskgemm::test
