// The elementwise functions work in place, and refuse every other overlap.
#include <gtest/gtest.h>
#include <vector>

#include "fbgemm/FbgemmConvert.h"
#include "fbgemm/QuantUtils.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

constexpr fbgemm::TensorQuantizationParams kParams = {.scale = 1, .zero_point = 0, .precision = 8};

TEST(ArrayOverlap, IsRefusedBeforeAnythingIsWritten) {
  std::vector<float> memory(200, 1.25F);
  float* floats = memory.data();
  auto* bytes = reinterpret_cast<std::uint8_t*>(floats);
  auto* halves = reinterpret_cast<fbgemm::float16*>(floats);
  const std::int32_t zero = 0;
  const std::function<void()> calls[] = {
      [&] { fbgemm::Quantize(floats, bytes, 100, kParams); },
      [&] { fbgemm::Quantize(floats, bytes + 399, 100, kParams, 0, 2); },
      [&] { fbgemm::Dequantize(bytes + 1, floats + 25, 100, kParams); },
      [&] { fbgemm::FusedQuantizeDequantize<std::uint8_t>(floats + 1, floats, 100, kParams); },
      [&] { fbgemm::QuantizeGroupwise(floats, 1, 1, 100, 1, &kParams.scale, &zero, bytes); },
      [&] { fbgemm::FloatToFloat16_simd(floats, halves, 100); },
      [&] { fbgemm::Bfloat16ToFloat_simd(halves, floats, 100); },
      [&] { fbgemm::RoundToFloat16(floats, floats + 99, 100); }};
  for (const auto& call : calls) EXPECT_TRUE(refuses(call, {"overlaps"})) << &call - calls;
  EXPECT_EQ(memory, std::vector<float>(200, 1.25F));

  fbgemm::Quantize(floats, bytes + 400, 100, kParams);
  fbgemm::Dequantize(bytes + 400, floats, 100, kParams);
  EXPECT_EQ(memory[99], 1);
}

}  // namespace
}  // namespace briskgemm::test
