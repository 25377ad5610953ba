// Whatever the bytes of a Q4_0 or Q8_0 tensor, making a layer either throws std::invalid_argument
// for a scale that isn't finite, or gives one that holds the very weights and runs within its
// arrays.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <vector>

#include "base/numbers.h"
#include "briskgemm/detail/half.h"
#include "briskgemm/linear.h"
#include "support/guarded_buffer.h"

namespace briskgemm::test {
namespace {

int block_bytes(int bits) { return bits == 4 ? 18 : 34; }

std::vector<float> decode(Span<const u8> bytes, int bits) {
  std::vector<float> weights;
  for (const u8* block = bytes.begin(); block != bytes.end(); block += block_bytes(bits)) {
    const float scale = detail::from_half(block[0] + 256 * block[1]);
    for (int i = 0; i < 32; ++i) {
      const int value =
          bits == 8 ? static_cast<i8>(block[2 + i]) : (block[2 + i % 16] >> (i / 16 * 4) & 15) - 8;
      weights.push_back(scale * static_cast<float>(value));
    }
  }
  return weights;
}

void read_as(Span<const u8> input, int bits, int blocks_per_row) {
  const std::size_t row_bytes = std::size_t{1} * blocks_per_row * block_bytes(bits);
  const LinearOptions options{
      .in_features = 32 * blocks_per_row,
      .out_features = static_cast<int>(input.size() / row_bytes),
      .weight_type = bits == 4 ? WeightType::kInt4Blocks : WeightType::kInt8Blocks};
  if (options.out_features == 0) return;
  const GuardedBuffer<u8> bytes(options.out_features * row_bytes);
  std::copy_n(input.begin(), bytes.size(), bytes.begin());
  bytes.make_read_only();

  const std::vector<float> weights = decode(bytes, bits);
  std::optional<Linear<float>> layer;
  try {
    layer.emplace(options, GgufWeights{bytes});
  } catch (const std::invalid_argument&) {
    if (std::ranges::all_of(weights, [](float x) { return std::isfinite(x); })) std::abort();
    return;
  }
  const GuardedBuffer<float> row(options.in_features);
  for (int j = 0; j < options.out_features; ++j) {
    layer->read_row(j, row);
    if (!std::equal(row.begin(), row.end(), &weights[j * row.size()])) std::abort();
  }
  layer->run(row, GuardedBuffer<float>(options.out_features));
}

}  // namespace
}  // namespace briskgemm::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (const int bits : {4, 8}) {
    briskgemm::test::read_as({data, size}, bits, 1 + static_cast<int>(size % 3));
  }
  return 0;
}
