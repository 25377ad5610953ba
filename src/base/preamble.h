// Every saved object starts with the same preamble: a magic, a format version, its size in bytes,
// and a checksum of all that follows. The size is a multiple of the preamble's.
#pragma once

#include <array>

#include "base/numbers.h"
#include "briskgemm/span.h"

namespace briskgemm {

inline constexpr i64 kPreambleBytes = 32;

// One kind of saved object.
struct SavedFormat {
  std::array<char, 8> magic;
  const char* noun;    // What messages call it, such as "layer".
  u64 newest_version;  // Every version from 1 to this one is read.
  i64 least_bytes;     // The size of its header, preamble included, in the version with the least.
};

// Fills the start of `bytes`, whose rest is already written.
void write_preamble(const SavedFormat& format, u64 version, Span<u8> bytes);

// Refuses all but exactly one undamaged object, and returns its version.
u64 verify_preamble(const char* where, const SavedFormat& format, Span<const u8> bytes);

// The size of the object at the start of `bytes`, where others may follow it. The result lies
// within `bytes`. Only the preamble is read, so the checksum isn't verified.
i64 first_object_bytes(const char* where, const SavedFormat& format, Span<const u8> bytes);

}  // namespace briskgemm
