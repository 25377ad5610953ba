#include "quant/quantize_rows.h"

#include <cfloat>

#include "kernel/block_layout.h"
#include "kernel/target.h"
#include "quantize_oracle.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"

namespace briskgemm::test {
namespace {

using QuantizingRows = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(QuantizingRows);

struct Rows {
  Rows(const std::vector<float>& values, int row_count, Guard guard = Guard::kBehind)
      : rows(row_count),
        columns(static_cast<int>(values.size()) / rows),
        stride(round_up(columns, 64)),
        from(values, guard),
        to(rows * stride, guard),
        scales(rows),
        zero_points(rows),
        boosts(rows) {}

  QuantizeRowsOps::Block block() const {
    return {from.data(), columns * i64{4}, to.data(), stride, rows, columns};
  }

  void quantize_each() const {
    const GuardedBuffer<float> scratch(QuantizeRowsOps::ByRow::scratch_floats(columns));
    simd_ops<QuantizeRowsOps>().by_row(block(), {.scales = scales.data(),
                                                 .zero_points = zero_points.data(),
                                                 .boosts = boosts.data(),
                                                 .rotation = nullptr,
                                                 .scratch = scratch.data()});
  }

  void expect_row(int row, float inverse_scale, int zero_point, float boost = 1) const {
    for (int j = 0; j < columns; ++j) {
      const float value = from[row * columns + j] / boost;
      ASSERT_EQ(to[row * stride + j], expected_step(value, inverse_scale, zero_point, 0, 255))
          << value << " at column " << j << " of " << columns;
    }
  }

  int rows, columns;
  i64 stride;
  GuardedBuffer<float> from;
  GuardedBuffer<u8> to;
  GuardedBuffer<float> scales;
  GuardedBuffer<i32> zero_points;
  GuardedBuffer<float> boosts;
};

TEST_P(QuantizingRows, WithOneScale) {
  Random random;
  for (int columns = 0; columns <= 200; ++columns) {
    const float scale = random.pick({0.25F, 0.0371F});
    const int zero_point = random.pick({0, 1, 128, 255, -7, 300, INT32_MIN, INT32_MAX});
    const Rows rows(awkward_floats(random, 3 * columns, scale, 300), 3,
                    random.pick({Guard::kBehind, Guard::kBefore}));
    simd_ops<QuantizeRowsOps>().with_scale(rows.block(), 1 / scale, zero_point);
    for (int i = 0; i < 3; ++i) rows.expect_row(i, 1 / scale, zero_point);
  }
}

TEST_P(QuantizingRows, EachRowGetsItsOwnRange) {
  Random random;
  for (int columns = 1; columns < 5000; columns += columns < 140 ? 1 : columns) {
    const int count = random.between(1, 35);
    std::vector<float> values;
    for (int i = 0; i < count; ++i) {
      const float size = random.pick({1e-30F, 1e-5F, 1.0F, 1e9F, FLT_MAX});
      const float low = random.pick({-size, -size / 9, size / 4});
      const float high = low < -size / 2 && random.one_in(2) ? -size / 4 : size;
      for (int j = 0; j < columns; ++j) values.push_back(random.real(low, high));
    }
    const Rows rows(values, count, random.pick({Guard::kBehind, Guard::kBefore}));
    rows.quantize_each();
    for (int i = 0; i < count; ++i) {
      const float* row = &values[i * columns];
      const double low = std::min(0.0F, *std::min_element(row, row + columns));
      const double high = std::max(0.0F, *std::max_element(row, row + columns));
      const float scale = rows.scales[i];
      const float boost = rows.boosts[i];
      ASSERT_FLOAT_EQ(scale, (high - low) / 255 / boost);
      ASSERT_NEAR(rows.zero_points[i], -low / scale / boost, 0.501);
      rows.expect_row(i, 1 / scale, rows.zero_points[i], boost);
    }
  }
}

TEST_P(QuantizingRows, OnlyRowsThatAreNotFiniteGetNan) {
  for (const int columns : {1, 5, 37, 150}) {
    for (const float bad : {kNan, -kNan, kInfinity, -kInfinity}) {
      for (int place = 0; place < columns; place += 4) {
        std::vector<float> values(3 * columns, 0.0F);
        values[columns + place] = bad;
        values[2 * columns] = 1e-42F;
        const Rows rows(values, 3);
        rows.quantize_each();
        ASSERT_EQ(rows.scales[0], 1);
        ASSERT_TRUE(std::isnan(rows.scales[1]));
        ASSERT_FLOAT_EQ(rows.scales[2], 1e-42F * kBoost / 255);
        ASSERT_EQ(rows.boosts[2], 1 / kBoost);
        ASSERT_EQ(rows.zero_points.to_vector(), std::vector<i32>(3, 0));
      }
    }
  }
}

TEST_P(QuantizingRows, EachChunkGetsItsOwnScale) {
  Random random;
  for (int columns = 1; columns < 5000; columns += columns < 140 ? 1 : columns) {
    std::vector<float> values(columns);
    for (int j = 0; j < columns; ++j) values[j] = std::ldexp(random.real(-1, 1), j / 32 % 20);
    const GuardedBuffer<float> from(values, random.pick({Guard::kBehind, Guard::kBefore}));
    const i64 chunks = ceil_div(columns, kChunkDepth);
    const i64 offset = round_up(columns, 64);
    const GuardedBuffer<u8> to(offset + round_up(chunks, 16) * sizeof(ChunkScale));
    float boost = 0;
    ASSERT_FALSE(simd_ops<QuantizeRowsOps>().by_chunk(
        {from.data(), 0, to.data(), 0, 1, columns},
        {.scales_offset = offset, .start_factor = 8, .boosts = &boost}));

    values.resize(chunks * kChunkDepth);
    for (i64 chunk = 0; chunk < chunks; ++chunk) {
      const float* const first = &values[chunk * kChunkDepth];
      float largest = 0;
      for (int j = 0; j < kChunkDepth; ++j) largest = std::max(largest, std::abs(first[j]));
      int sum = 0;
      for (int j = 0; j < kChunkDepth; ++j) {
        const auto byte = static_cast<i8>(to[chunk * kChunkDepth + j]);
        ASSERT_EQ(byte, std::nearbyint(first[j] * (127 / largest))) << columns;
        sum += byte;
      }
      const ChunkScale found = reinterpret_cast<const ChunkScale*>(to.data() + offset)[chunk];
      ASSERT_EQ(found.scale, largest / 127) << columns;
      ASSERT_EQ(found.start, -8 * sum) << columns;
    }
  }
}

}  // namespace
}  // namespace briskgemm::test
