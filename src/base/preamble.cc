#include "base/preamble.h"

#include <bit>
#include <cstring>

#include "base/check.h"
#include "base/checksum.h"

namespace briskgemm {
namespace {

struct Preamble {
  std::array<char, 8> magic;
  u64 version;
  u64 bytes;
  u64 checksum;
};

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(Preamble) == kPreambleBytes);

u64 checksum_after_preamble(Span<const u8> bytes) {
  return checksum(bytes.data() + kPreambleBytes, static_cast<i64>(bytes.size()) - kPreambleBytes);
}

// Checks the magic and the version.
Preamble read_preamble(const char* where, const SavedFormat& format, Span<const u8> bytes) {
  check_at_least(where, "the number of bytes", static_cast<i64>(bytes.size()), format.least_bytes);
  check_not_null(where, "bytes", bytes.data());
  Preamble preamble{};
  std::memcpy(&preamble, bytes.data(), sizeof preamble);
  if (preamble.magic != format.magic) fail(where, ": the bytes are not a saved ", format.noun);
  if (preamble.version < 1 || preamble.version > format.newest_version) {
    fail(where, ": the format version is ", preamble.version, ", but this release reads ",
         format.newest_version > 1 ? "1 to " : "", format.newest_version);
  }
  return preamble;
}

[[noreturn]] void fail_on_size(const char* where, const SavedFormat& format, u64 given_bytes,
                               u64 saved_bytes) {
  fail(where, ": there are ", given_bytes, " bytes, but the ", format.noun, " was saved as ",
       saved_bytes);
}

}  // namespace

void write_preamble(const SavedFormat& format, u64 version, Span<u8> bytes) {
  const Preamble preamble{format.magic, version, bytes.size(), checksum_after_preamble(bytes)};
  std::memcpy(bytes.data(), &preamble, sizeof preamble);
}

u64 verify_preamble(const char* where, const SavedFormat& format, Span<const u8> bytes) {
  const Preamble preamble = read_preamble(where, format, bytes);
  if (preamble.bytes != bytes.size()) fail_on_size(where, format, bytes.size(), preamble.bytes);
  if (bytes.size() % kPreambleBytes != 0 || preamble.checksum != checksum_after_preamble(bytes)) {
    fail(where, ": the checksum is wrong, so the bytes are damaged");
  }
  return preamble.version;
}

i64 first_object_bytes(const char* where, const SavedFormat& format, Span<const u8> bytes) {
  const Preamble preamble = read_preamble(where, format, bytes);
  if (preamble.bytes > bytes.size()) fail_on_size(where, format, bytes.size(), preamble.bytes);
  const auto size = static_cast<i64>(preamble.bytes);
  if (size < format.least_bytes || size % kPreambleBytes != 0) {
    fail(where, ": no ", format.noun, " is saved as ", size, " bytes, so the bytes are damaged");
  }
  return size;
}

}  // namespace briskgemm
