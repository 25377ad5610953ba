// FBGEMM's fused row-wise quantizing and dequantizing, against the oracle.
#include <gtest/gtest.h>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "fbgemm/QuantUtils.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"
#include "support/row_model.h"

namespace briskgemm::test {
namespace {

using RowCoding = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(RowCoding);

std::vector<RowModel> code_formats(int dim) {
  return {{.type = RowType::kInt8, .dim = dim},
          {.type = RowType::kInt8, .dim = dim, .pair_is_half = true},
          {.type = RowType::kInt4, .dim = dim},
          {.type = RowType::kInt2, .dim = dim}};
}

bool fills_bytes(const RowModel& row) { return row.dim * row.bits() % 8 == 0; }

template <class T>
GuardedBuffer<T> guarded_numbers(const std::vector<float>& values, Guard guard) {
  GuardedBuffer<T> numbers(values.size(), guard);
  const RowType type = sizeof(T) == 4 ? RowType::kFloat32 : RowType::kFloat16;
  for (std::size_t i = 0; i < values.size(); ++i)
    write_number(type, reinterpret_cast<u8*>(&numbers[i]), values[i]);
  return numbers;
}

template <class T>
void quantize_into(const GuardedBuffer<u8>& output, const RowModel& row,
                   const std::vector<float>& values, const std::vector<float>& bounds = {},
                   Guard guard = Guard::kBehind) {
  const GuardedBuffer<T> input = guarded_numbers<T>(values, guard);
  const GuardedBuffer<T> given = guarded_numbers<T>(bounds, guard);
  const T* min_max = bounds.empty() ? nullptr : given.data();
  const std::size_t rows = values.size() / row.dim;
  if (row.pair_is_half) {
    fbgemm::FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(row.bits(), input.data(), rows, row.dim,
                                                         output.data(), min_max);
  } else {
    fbgemm::FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(input.data(), rows, row.dim,
                                                          output.data(), min_max);
  }
}

template <class T = float>
Bytes quantized(const RowModel& row, const std::vector<float>& values,
                const std::vector<float>& bounds = {}, Guard guard = Guard::kBehind) {
  const GuardedBuffer<u8> output(values.size() / row.dim * row.bytes(), guard);
  output.fill(0xff);
  quantize_into<T>(output, row, values, bounds, guard);
  return output.to_vector();
}

// Rows around zero and far from it, wide, narrow and constant.
std::vector<float> varied_rows(Random& random, int rows, int dim) {
  std::vector<float> values;
  for (int row = 0; row < rows; ++row) {
    const float middle = random.pick({0.0F, 0.3F, -77.7F, 1e-6F, 30'000.0F});
    const float reach = random.pick({0.0F, 1e-8F, 1e-3F, 1.0F, 30'000.0F});
    for (int i = 0; i < dim; ++i) values.push_back(random.real(middle - reach, middle + reach));
  }
  return values;
}

TEST_P(RowCoding, QuantizesEveryRowLength) {
  Random random;
  for (int dim = 1; dim <= 140; ++dim) {
    for (const RowModel& row : code_formats(dim)) {
      if (!fills_bytes(row)) continue;
      const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
      std::vector<float> values = varied_rows(random, 4, dim);
      ASSERT_EQ(quantized<float>(row, values, {}, guard), row.quantize(values))
          << row.bits() << " bits, dim " << dim;
      for (float& value : values) value = rounded_to_half(value);
      ASSERT_EQ(quantized<u16>(row, values, {}, guard), row.quantize(values))
          << row.bits() << " bits, dim " << dim;
    }
  }
}

TEST_P(RowCoding, MinusZeroIsTheLeastOfZerosWhereverItStands) {
  for (const RowModel& row : code_formats(40)) {
    for (int column = 0; column < row.dim; ++column) {
      std::vector<float> values(row.dim);
      values[column] = -0.0F;
      ASSERT_TRUE(std::signbit(row.bias(quantized(row, values).data()))) << column;
    }
  }
}

TEST_P(RowCoding, ClampsToGivenBounds) {
  Random random;
  for (const RowModel& row : code_formats(76)) {
    const std::vector<float> bounds = {-1, 0.5F, 2, 2};
    std::vector<float> values = random.values<float>(2 * row.dim, -3, 3);
    for (float& value : values) value = rounded_to_half(value);
    values[3] = NAN;
    values[4] = INFINITY;
    values[75] = -INFINITY;
    Bytes expected(2 * row.bytes());
    row.quantize(&values[0], bounds[0], bounds[1], &expected[0]);
    row.quantize(&values[row.dim], bounds[2], bounds[3], &expected[row.bytes()]);
    EXPECT_EQ(quantized<float>(row, values, bounds), expected);
    EXPECT_EQ(quantized<u16>(row, values, bounds), expected);
  }
}

TEST_P(RowCoding, RefusesARowWithoutAFiniteScaleBeforeWriting) {
  for (const RowModel& row : code_formats(36)) {
    const GuardedBuffer<u8> output(5 * row.bytes());
    output.make_read_only();
    for (int position = 0; position < 5 * row.dim; ++position) {
      std::vector<float> values(5 * row.dim, 1);
      const float bad[] = {NAN, -NAN, INFINITY, -INFINITY};
      values[position] = bad[position % 4];
      const std::string name = "row " + std::to_string(position / row.dim);
      ASSERT_TRUE(refuses([&] { quantize_into<float>(output, row, values); }, {name, "finite"}));
      ASSERT_TRUE(refuses([&] { quantize_into<u16>(output, row, values); }, {name}));
    }
    std::vector<float> values(2 * row.dim);
    EXPECT_TRUE(refuses([&] { quantize_into<float>(output, row, values, {0, 1, 1, 0}); },
                        {"row 1 are 1 and 0"}));
    EXPECT_TRUE(
        refuses([&] { quantize_into<float>(output, row, values, {0, 1, 0, NAN}); }, {"row 1"}));
    values[40] = row.pair_is_half ? -65520 : -3e38F;
    values[41] = -values[40];
    EXPECT_TRUE(refuses([&] { quantize_into<float>(output, row, values); }, {"row 1"}));
  }
}

TEST_P(RowCoding, TakesHugeValuesWhoseScaleIsFinite) {
  for (const RowModel& row : code_formats(4)) {
    const float huge = row.pair_is_half ? 100'000 : 3e38F;
    const std::vector<float> values = {0, huge, huge / 2, 1};
    EXPECT_EQ(quantized(row, values), row.quantize(values));
  }
}

void dequantize(const RowModel& row, const u8* rows, int count, RowType type, void* output) {
  const auto to = [&](auto* numbers) {
    if (row.bits() < 8) {
      return fbgemm::FusedNBitRowwiseQuantizedSBHalfToFloatOrHalf(
          row.bits(), rows, count, row.bytes(), numbers, !row.pair_is_first);
    }
    fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(rows, count, row.bytes(), numbers,
                                                          !row.pair_is_first, !row.pair_is_half);
  };
  if (type == RowType::kFloat32) return to(static_cast<float*>(output));
  if (type == RowType::kFloat16) return to(static_cast<u16*>(output));
  fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf<u16, true>(
      rows, count, row.bytes(), static_cast<u16*>(output), !row.pair_is_first, !row.pair_is_half);
}

TEST_P(RowCoding, DequantizesEveryRowLength) {
  Random random;
  for (int dim = 1; dim <= 70; ++dim) {
    for (RowModel row : code_formats(dim)) {
      for (const RowType type : {RowType::kFloat32, RowType::kFloat16, RowType::kBfloat16}) {
        if (!fills_bytes(row) || (type == RowType::kBfloat16 && row.bits() < 8)) continue;
        row.pair_is_first = random.one_in(2);
        const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
        const GuardedBuffer<u8> rows(3 * row.bytes(), guard);
        const int number_bytes = bits_of_type(type) / 8;
        Bytes expected(3 * dim * number_bytes);
        for (int i = 0; i < 3; ++i) {
          row.fill_at_random(random, &rows[i * row.bytes()]);
          for (int column = 0; column < dim; ++column) {
            write_number(type, &expected[(i * dim + column) * number_bytes],
                         row.dequantized(&rows[i * row.bytes()], column));
          }
        }
        const GuardedBuffer<u8> output(expected.size(), guard);
        dequantize(row, rows.data(), 3, type, output.data());
        ASSERT_EQ(output.to_vector(), expected) << row.bits() << " bits, dim " << dim;
      }
    }
  }
}

TEST(RowCodingArguments, EmptyTablesNeedNoArrays) {
  const float* no_input = nullptr;
  float* no_output = nullptr;
  EXPECT_NO_THROW(fbgemm::FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(no_input, 0, 8, nullptr));
  EXPECT_NO_THROW(fbgemm::FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(4, no_input, 3, 0, nullptr));
  EXPECT_NO_THROW(fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(nullptr, 0, 0, no_output));
  EXPECT_NO_THROW(
      fbgemm::FusedNBitRowwiseQuantizedSBHalfToFloatOrHalf(2, nullptr, 3, 4, no_output));
}

TEST(RowCodingArguments, RefusalsNameTheCause) {
  float values[8] = {};
  u8 bytes[16] = {};
  const auto quantize = [&](int bits, int rows, int columns, u8* output) {
    return [=] {
      fbgemm::FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(bits, values, rows, columns, output);
    };
  };
  EXPECT_TRUE(refuses<std::runtime_error>(quantize(2, 1, 6, bytes),
                                          {"input_columns is 6", "multiple of 4"}));
  EXPECT_TRUE(refuses(quantize(3, 1, 8, bytes), {"bit_rate is 3"}));
  EXPECT_TRUE(refuses(quantize(4, -1, 8, bytes), {"input_rows is -1"}));
  EXPECT_TRUE(refuses(quantize(4, 1, -8, bytes), {"input_columns is -8"}));
  EXPECT_TRUE(refuses(quantize(4, 1, 8, nullptr), {"output is null"}));
  EXPECT_TRUE(
      refuses([&] { fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(bytes, 1, 7, values); },
              {"input_columns is 7", "at least 8"}));
}

}  // namespace
}  // namespace briskgemm::test
