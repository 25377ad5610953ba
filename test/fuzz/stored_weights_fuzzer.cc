// Feeds arbitrary bytes to the reader of stored weights. They must be refused, or be safe to
// multiply by and to unpack. Guard pages watch the generated code, which sanitizers can't.
#include <array>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "base/checksum.h"
#include "briskgemm/stored_weights.h"
#include "briskgemm/target.h"
#include "support/int8_trial.h"

namespace briskgemm::test {
namespace {

// Offsets into the header; see docs/stored-weights.md.
constexpr std::size_t kShapeAt = 12;
constexpr std::size_t kVersionAt = 8;
constexpr std::size_t kBodyChecksumAt = 32;
constexpr std::size_t kChecksumAt = 60;
constexpr std::size_t kHeaderBytes = 64;

// Gives all whole lines after the header their right checksum.
void sign_body(const GuardedBuffer<u8>& bytes) {
  const i64 body_bytes = static_cast<i64>(bytes.size() / 64 * 64 - kHeaderBytes);
  const u64 hash = body_bytes == 0 ? 0 : checksum(&bytes[kHeaderBytes], body_bytes);
  std::memcpy(&bytes[kBodyChecksumAt], &hash, sizeof hash);
}

// Without this, next to no changed header would get past the checksum.
void sign(u8* header) {
  u32 hash = 0x811c9dc5;
  for (std::size_t i = 0; i < kChecksumAt; ++i) hash = (hash ^ header[i]) * 0x01000193;
  std::memcpy(header + kChecksumAt, &hash, sizeof hash);
}

// Bytes of version 2 that were accepted must be refused once one of them changes.
void check_damage_is_found(const GuardedBuffer<u8>& bytes, int depth, int columns, int groups) {
  std::vector<u8> damaged = bytes.to_vector();
  const i64 used = i64{groups} * fbgemm::PackBMatrix<i8>::packedBufferSize(depth, columns);
  damaged[damaged.back() * u64{0x9E3779B1} % used] ^= 1 << damaged.size() % 8;
  try {
    adopt_packed_b(damaged.data(), damaged.size(), depth * groups, columns, groups);
  } catch (const std::invalid_argument&) {
    return;
  }
  std::abort();
}

void use(const GuardedBuffer<u8>& bytes, int depth, int columns, int groups) {
  std::unique_ptr<fbgemm::PackBMatrix<i8>> adopted;
  try {
    adopted = adopt_packed_b(bytes.data(), bytes.size(), static_cast<int>(i64{depth} * groups),
                             columns, groups);
  } catch (const std::invalid_argument&) {
    return;
  } catch (const std::runtime_error&) {
    return;  // The groups don't divide the rows.
  }
  if (i64{columns} * groups > 10000 || i64{depth} * groups > 10000) return;  // Empty, but vast.
  if (bytes[kVersionAt] == 2) check_damage_is_found(bytes, depth, columns, groups);

  const GuardedBuffer<i8> plain(i64{groups} * depth * columns);
  adopted->unpack(plain.data());
  const auto weight = [&](int k, int j) {
    return plain[(j / columns * depth + k) * columns + j % columns];
  };
  const int rows = 1 + static_cast<int>(bytes.size() % 13);
  const auto trial = int8_trial({.m = rows,
                                 .n = columns,
                                 .k = depth,
                                 .groups = groups,
                                 .stage = {.kind = Stage::kFloat},
                                 .b = weight});
  // Packed afresh, whatever weights the fuzzer came up with must give exact sums.
  if (!is_right(trial)) std::abort();
  // The header's ranges and the padding may be lies, so this result may be wrong.
  trial->packed_b = std::move(adopted);
  trial->run(0, 1);
}

void fuzz(const std::vector<u8>& input) {
  const GuardedBuffer<u8> bytes(input);
  std::array<int, 3> shape = {1, 1, 1};
  if (input.size() >= kHeaderBytes) {
    std::memcpy(shape.data(), input.data() + kShapeAt, sizeof shape);
    if (input.size() % 4 < 2) sign_body(bytes);
    if (input.size() % 4 != 3) sign(bytes.data());
  }
  bytes.make_read_only();
  for (const Target target : {Target::kPortable, Target::kAvx2, Target::kAvx512Vnni}) {
    force_target(target);
    use(bytes, shape[0], shape[1], shape[2]);
  }
}

}  // namespace
}  // namespace briskgemm::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  briskgemm::test::fuzz({data, data + size});
  return 0;
}
