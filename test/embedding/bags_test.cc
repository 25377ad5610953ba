// FBGEMM's embedding kernels, against the oracle.
#include <gtest/gtest.h>
#include <cstdint>
#include <limits>
#include <vector>

#include "fbgemm/FbgemmEmbedding.h"
#include "support/bag_trial.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

using Bags = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Bags);

std::vector<i64> few_lengths(Random& random) {
  return random.values<i64>(random.between(1, 3), 0, 4);
}

// Every tail of every loop, and of rows that take two and three passes.
std::vector<int> every_dim() {
  std::vector<int> dims = {255, 256, 257, 300, 1001};
  for (int dim = 0; dim <= 146; ++dim) dims.push_back(dim);
  return dims;
}

TEST_P(Bags, PlainSumsAreRightForEveryRowLength) {
  Random random;
  for (const RowType type : kRowTypes) {
    for (const int dim : every_dim()) {
      const bool wide = random.one_in(2);
      const BagCase plain = {.row = {type, dim}, .wide_indices = wide, .wide_offsets = wide};
      ASSERT_TRUE(BagTrial(random, plain, few_lengths(random)).is_right());
    }
  }
}

TEST_P(Bags, AnyOptionsAreRightForEveryRowLength) {
  Random random;
  for (const RowType type : kRowTypes) {
    for (const int dim : every_dim()) {
      ASSERT_TRUE(
          BagTrial(random, random_bag_case(random, type, dim), few_lengths(random)).is_right());
    }
  }
}

// The size of the table decides how far ahead the loop reads indices, and wide rows are summed for
// a group of bags at a time.
TEST_P(Bags, ManyAndLongBagsAreRightInTablesOfEverySize) {
  Random random;
  for (const RowType type : kRowTypes) {
    for (const i64 table_bytes : {10'000, 200'000, 50'000'000}) {
      for (const bool plain : {true, false}) {
        const int dim = random.pick({3, 32, 140});
        BagCase c = plain ? BagCase{.row = {type, dim}} : random_bag_case(random, type, dim);
        c.table_rows = table_bytes / c.row.bytes();
        std::vector<i64> lengths = random.values<i64>(random.pick({3, 150}), 0, 3);
        lengths[random.between(0, 2)] = random.pick({15, 16, 17, 95, 96, 97, 300});
        ASSERT_TRUE(BagTrial(random, c, lengths).is_right());
      }
    }
  }
}

TEST_P(Bags, ATableMayBeLargerThan4GiB) {
  Random random;
  for (const RowType type : kRowTypes) {
    for (const bool plain : {true, false}) {
      BagCase c = plain ? BagCase{.row = {type, 70}} : random_bag_case(random, type, 70);
      c.table_rows = (i64{5} << 30) / c.row.bytes();
      ASSERT_TRUE(BagTrial(random, c, {5, 0, 30}).is_right());
    }
  }
}

TEST_P(Bags, ATableMayHaveMoreRowsThan32BitsCount) {
  Random random;
  const BagCase c = {.row = {RowType::kFloat16, 1}, .table_rows = (i64{1} << 32) + 100};
  EXPECT_TRUE(BagTrial(random, c, {5, 0, 130}).is_right());
}

TEST_P(Bags, NoBagsAndNoIndicesSucceed) {
  Random random;
  EXPECT_TRUE(BagTrial(random, {.row = {RowType::kInt8, 200}}, {}).is_right());
  const auto kernel = fbgemm::GenerateEmbeddingSpMDM<float, i32>(4, true, true);
  EXPECT_TRUE(kernel(0, 0, 0, nullptr, nullptr, nullptr, nullptr, nullptr));
}

TEST_P(Bags, ABadIndexStopsAtItsBag) {
  Random random;
  for (int round = 0; round < 150; ++round) {
    const RowType type = kRowTypes[round % 6];
    const int dim = random.pick({1, 24, 150});
    BagCase c = random.one_in(3) ? BagCase{.row = {type, dim}} : random_bag_case(random, type, dim);
    c.table_rows = random.pick({9, 1'000'000});
    const std::vector<i64> lengths(random.pick({4, 100}), 3);
    BagTrial trial(random, c, lengths);
    const i64 limit = c.row_wise_sparse ? std::ssize(trial.mapping) : c.table_rows;
    i64 bad = random.pick<i64>({limit, -2, c.row.pair_is_first ? -3 : -1, INT32_MAX, INT32_MIN});
    if (c.wide_indices && random.one_in(2))
      bad = random.pick<i64>({i64{1} << 32, INT64_MAX, INT64_MIN});
    const int position = random.between(0, static_cast<int>(trial.indices.size()) - 1);
    trial.indices[position] = bad;
    ASSERT_TRUE(trial.gives(false, position / 3)) << "index " << bad;
  }
}

TEST_P(Bags, AMappingBelowMinusOneStopsAtItsBag) {
  Random random;
  BagTrial trial(random, {.row = {RowType::kInt4, 40}, .row_wise_sparse = true}, {2, 2, 2});
  trial.mapping.push_back(-2);
  trial.indices[3] = std::ssize(trial.mapping) - 1;
  EXPECT_TRUE(trial.gives(false, 1));
}

TEST_P(Bags, ABadLengthStopsAtItsBag) {
  Random random;
  for (int round = 0; round < 60; ++round) {
    const RowType type = kRowTypes[round % 6];
    const int dim = random.pick({1, 24, 150});
    const BagCase c =
        random.one_in(3) ? BagCase{.row = {type, dim}} : random_bag_case(random, type, dim);
    BagTrial trial(random, c, {3, 3, 3, 3});
    trial.lengths[2] = random.pick({-1, -1'000'000, 7, 1'000'000});
    ASSERT_TRUE(trial.gives(false, 2));
    // Indices that are left over fail the call only at its end.
    trial.lengths[2] = 2;
    ASSERT_TRUE(trial.gives(false, 4));
  }
}

TEST_P(Bags, OffsetsWhoseDifferenceOverflowsAreBad) {
  const auto kernel = fbgemm::GenerateEmbeddingSpMDM<float, i64, i64>(16, false, false);
  const std::vector<float> table(16);
  std::vector<float> output(16);
  const i64 index = 0;
  const i64 offsets[] = {INT64_MAX, INT64_MIN};
  EXPECT_FALSE(kernel(1, 1, 1, table.data(), &index, offsets, nullptr, output.data()));
}

TEST_P(Bags, NoBagGivesOneRowForEachIndex) {
  Random random;
  for (const RowType type :
       {RowType::kFloat32, RowType::kFloat16, RowType::kBfloat16, RowType::kInt8}) {
    for (int round = 0; round < 10; ++round) {
      BagCase c = random_bag_case(random, type, random.between(1, 200));
      c.no_bag = true;
      c.row_wise_sparse = false;
      BagTrial trial(random, c, std::vector<i64>(6, 1));
      ASSERT_TRUE(trial.is_right());
      trial.indices[4] = -1;
      ASSERT_TRUE(trial.gives(false, 4));
    }
  }
}

TEST_P(Bags, InfinitiesAndNansStayInTheirColumns) {
  const std::vector<float> table = {kInfinity,  kInfinity, -0.0F, 1e-45F,
                                    -kInfinity, 1,         -0.0F, 1e-45F};
  const i32 indices[] = {0, 1};
  const i32 offsets[] = {0, 2};
  float output[4];
  ASSERT_TRUE((fbgemm::GenerateEmbeddingSpMDM<float, i32>(4, false, false)(
      1, 2, 2, table.data(), indices, offsets, nullptr, output)));
  EXPECT_TRUE(std::isnan(output[0]));
  EXPECT_EQ(output[1], kInfinity);
  EXPECT_FALSE(std::signbit(output[2]));
  EXPECT_EQ(output[3], 2 * 1e-45F);
}

TEST(RowCopies, TakeAsManyBytesAsBothStridesHave) {
  Random random;
  for (int input_stride = 0; input_stride < 140; ++input_stride) {
    const int output_stride = std::max(0, input_stride + random.between(-3, 3));
    const GuardedBuffer<u8> table(random.values<u8>(5 * input_stride));
    const GuardedBuffer<i32> indices(std::vector<i32>{4, 0, 4});
    const GuardedBuffer<u8> output(3 * output_stride);
    const auto kernel = fbgemm::GenerateEmbeddingSpMDMWithStrides<u8, i32, i32, u8>(
        1, false, false, 16, false, true, output_stride, input_stride, true, /*no_bag=*/true);
    ASSERT_TRUE(kernel(3, 0, 5, table.data(), indices.data(), nullptr, nullptr, output.data()));
    Bytes expected(output.size());
    for (int i = 0; i < 3; ++i) {
      std::copy_n(table.data() + indices[i] * input_stride, std::min(input_stride, output_stride),
                  expected.data() + i * output_stride);
    }
    ASSERT_EQ(output.to_vector(), expected) << input_stride;
    ASSERT_FALSE(kernel(3, 0, 4, table.data(), indices.data(), nullptr, nullptr, output.data()));
  }
}

TEST(RowCopies, OfNarrowCodesAreOnlyFromFourBitsToFour) {
  const Bytes table = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  const i64 indices[] = {1, 0};
  Bytes output(10);
  const auto copies = [&](int input_bits, int output_bits) {
    return fbgemm::GenerateEmbeddingSpMDMNBitWithStrides<i64, i32, u8>(
        input_bits, 2, false, false, 16, false, true, 99, -1, true, false, /*no_bag=*/true,
        output_bits)(2, 2, 2, table.data(), indices, nullptr, nullptr, output.data());
  };
  EXPECT_FALSE(copies(2, 2));
  EXPECT_FALSE(copies(4, 8));
  EXPECT_EQ(output, Bytes(10));
  EXPECT_TRUE(copies(4, 4));
  EXPECT_EQ(output, Bytes({6, 7, 8, 9, 10, 1, 2, 3, 4, 5}));
}

TEST(BagArguments, NegativeSizesAndMissingArraysGiveFalse) {
  const auto kernel = fbgemm::GenerateEmbeddingSpMDM<float, i32>(1, true, false);
  const auto sparse = fbgemm::GenerateEmbeddingSpMDMRowWiseSparse<float, i32>(1, false, false);
  const float one = 1;
  const i32 zero = 0;
  const i32 pruned = -1;
  const i32 offsets[] = {0, 1};
  float out = 5;
  EXPECT_FALSE(kernel(-1, 1, 1, &one, &zero, offsets, &one, &out));
  EXPECT_FALSE(kernel(1, -1, 1, &one, &zero, offsets, &one, &out));
  EXPECT_FALSE(kernel(1, 1, -1, &one, &zero, offsets, &one, &out));
  EXPECT_FALSE(kernel(1, 1, 1, nullptr, &zero, offsets, &one, &out));
  EXPECT_FALSE(kernel(1, 1, 1, &one, nullptr, offsets, &one, &out));
  EXPECT_FALSE(kernel(1, 1, 1, &one, &zero, nullptr, &one, &out));
  EXPECT_FALSE(kernel(1, 1, 1, &one, &zero, offsets, nullptr, &out));
  EXPECT_FALSE(kernel(1, 1, 1, &one, &zero, offsets, &one, nullptr));
  EXPECT_FALSE(sparse(1, 1, 1, &one, &zero, offsets, nullptr, &out, nullptr));
  EXPECT_FALSE(sparse(1, 1, 1, nullptr, &zero, offsets, nullptr, &out, &zero));
  EXPECT_EQ(out, 5);
  // A table whose every row was pruned is empty.
  EXPECT_TRUE(sparse(1, 1, 1, nullptr, &zero, offsets, nullptr, &out, &pruned));
  EXPECT_EQ(out, 0);
}

TEST(BagArguments, GeneratorsNameWhatTheyRefuse) {
  const auto with_strides = [](i64 output_stride, i64 input_stride) {
    return [=] {
      fbgemm::GenerateEmbeddingSpMDMWithStrides<u8, i32>(10, false, false, 16, false, true,
                                                         output_stride, input_stride);
    };
  };
  EXPECT_TRUE(
      refuses(with_strides(9, -1), {"GenerateEmbeddingSpMDMWithStrides", "output_stride is 9"}));
  EXPECT_TRUE(refuses(with_strides(-1, 17), {"input_stride is 17", "from 18"}));
  EXPECT_TRUE(refuses(with_strides(INT64_MAX, -1), {"output_stride"}));
  EXPECT_TRUE(refuses([] { fbgemm::GenerateEmbeddingSpMDM<float, i32>(-1, false, false); },
                      {"block_size is -1"}));
  EXPECT_TRUE(refuses([] { fbgemm::GenerateEmbeddingSpMDMNBit<i32>(3, 8, false, false); },
                      {"bit rate is 3"}));
  EXPECT_TRUE(refuses([] { fbgemm::GenerateEmbeddingSpMDM<u8, i32, i32, u8>(8, false, false); },
                      {"OutType is uint8_t", "no_bag"}));
  EXPECT_TRUE(refuses(
      [] {
        fbgemm::GenerateEmbeddingSpMDMNBitWithStrides<i32>(4, 8, false, false, 16, false, true, -1,
                                                           -1, true, false, false, 16);
      },
      {"output_bit_rate is 16"}));
}

template <class Index>
void check_remapping(Random& random) {
  const GuardedBuffer<i32> mapping(random.values<i32>(30, -1, random.pick({-1, 0, 50})));
  std::vector<Index> offsets = {0};
  std::vector<Index> indices;
  std::vector<float> weights;
  std::vector<Index> kept_offsets = {0};
  std::vector<Index> kept_indices;
  std::vector<float> kept_weights;
  for (const int length : random.values<int>(random.between(0, 6), 0, 20)) {
    for (int i = 0; i < length; ++i) {
      indices.push_back(random.between(0, 29));
      weights.push_back(random.real(-1, 1));
      if (mapping[indices.back()] == -1) continue;
      kept_indices.push_back(mapping[indices.back()]);
      kept_weights.push_back(weights.back());
    }
    offsets.push_back(indices.size());
    kept_offsets.push_back(kept_indices.size());
  }
  // The outputs have room only for what is kept.
  const GuardedBuffer<Index> out_indices(kept_indices.size());
  const GuardedBuffer<Index> out_offsets(offsets.size());
  const GuardedBuffer<float> out_weights(kept_weights.size());
  const bool weighted = random.one_in(2);
  fbgemm::compressed_indices_remap(offsets.size(), GuardedBuffer<Index>(indices).data(),
                                   mapping.data(), GuardedBuffer<Index>(offsets).data(),
                                   weighted ? weights.data() : nullptr, out_indices.data(),
                                   out_offsets.data(), out_weights.data());
  EXPECT_EQ(out_indices.to_vector(), kept_indices);
  EXPECT_EQ(out_offsets.to_vector(), kept_offsets);
  EXPECT_EQ(out_weights.to_vector(),
            weighted ? kept_weights : std::vector<float>(kept_weights.size()));
}

TEST_P(Bags, RemappingDropsPrunedIndicesAndKeepsTheOrder) {
  Random random;
  for (int round = 0; round < 30; ++round) {
    check_remapping<i32>(random);
    check_remapping<i64>(random);
  }
}

TEST(BagArguments, RemappingNamesWhatItRefuses) {
  const auto remap = [](const std::vector<i32>& indices, const std::vector<i32>& offsets) {
    return [=] {
      const i32 mapping[] = {0, 1};
      const GuardedBuffer<i32> output(3);
      output.make_read_only();
      fbgemm::compressed_indices_remap<i32>(offsets.size(), indices.data(), mapping, offsets.data(),
                                            nullptr, output.data(), output.data(), nullptr);
    };
  };
  EXPECT_TRUE(refuses(remap({0, -1}, {0, 2}), {"indices[1] is -1"}));
  EXPECT_TRUE(refuses(remap({0, 1}, {1, 2}), {"offsets[0] is 1"}));
  EXPECT_TRUE(refuses(remap({0, 1}, {0, 2, 1}), {"offsets[2] is 1"}));
}

}  // namespace
}  // namespace briskgemm::test
