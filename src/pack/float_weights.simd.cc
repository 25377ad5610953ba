#include "pack/float_weights.h"

#include "simd/half_lanes.h"

namespace briskgemm {
namespace {

using detail::FloatFormat;

bool any_magnitude_reaches(const float* from, i64 count, float alpha, float limit) {
  // Magnitudes are ordered like their bits, and those under `limit` wrap around.
  u32 nearest = UINT32_MAX;
  for (i64 i = 0; i < count; ++i) {
    const u32 magnitude = as<u32>(alpha * load<float>(from + i)) & INT32_MAX;
    nearest = lesser(nearest, magnitude - as<u32>(limit));
  }
  return nearest <= as<u32>(__builtin_inff()) - as<u32>(limit);
}

template <class Round>
void convert_rows(const float* from, i64 from_stride, i64 rows, i64 columns, i64 panel_columns,
                  float alpha, u8* to, Round round) {
  for (i64 i = 0; i < rows; ++i, from += from_stride) {
    for (i64 j = 0; j < panel_columns; j += kLanes) {
      const i64 left = columns - j;
      Floats value{};
      if (left >= kLanes) {
        value = load<Floats>(from + j) * alpha;
      } else if (left > 0) {
        // Padding is +0 whatever alpha is.
        value = load_first<Floats>(from + j, left * 4) * alpha;
        value = lane_numbers() < static_cast<i32>(left) ? value : Floats{};
      }
      const auto rounded = round(value);
      store(to, rounded);
      to += sizeof rounded;
    }
  }
}

void convert_to_panel(const detail::FloatWeights& layout, const float* from, i64 from_stride,
                      i64 rows, i64 columns, float alpha, void* to) {
  const auto run = [&](auto round) {
    convert_rows(from, from_stride, rows, columns, layout.panel_columns, alpha,
                 static_cast<u8*>(to), round);
  };
  switch (layout.format) {
    case FloatFormat::kFloat32:
      return run([](Floats value) { return value; });
    case FloatFormat::kFloat16:
      return run([](Floats value) { return to_halves(value); });
    case FloatFormat::kBfloat16:
      return run([](Floats value) { return to_bfloat16s(value, true); });
  }
}

}  // namespace

const FloatWeightOps FloatWeightOps::BRISKGEMM_SIMD = {any_magnitude_reaches, convert_to_panel};

}  // namespace briskgemm
