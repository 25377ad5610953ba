#include "briskgemm/embedding_bag.h"

#include <gtest/gtest.h>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"
#include "support/row_model.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

using Table = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Table);

Bytes bytes_of(Span<const u8> span) { return {span.begin(), span.end()}; }

Bytes expected_rows(const RowModel& row, const std::vector<float>& values) {
  if (row.has_codes()) return row.quantize(values);
  Bytes rows(values.size() * row.bits() / 8);
  for (std::size_t i = 0; i < values.size(); ++i) {
    float value = values[i];
    if (row.type == RowType::kBfloat16) {  // Eight significant bits, with ties to even.
      const int exponent = std::ilogb(value);
      value = std::ldexp(std::nearbyint(std::ldexp(value, 7 - exponent)), exponent - 7);
    }
    write_number(row.type, &rows[i * row.bits() / 8], value);
  }
  return rows;
}

TEST_P(Table, ConvertsFloatsToEveryRowTypeAndLength) {
  Random random;
  for (const RowType type : kRowTypes) {
    for (int dim = 1; dim <= 70; ++dim) {
      std::vector<float> values = random.values<float>(3 * dim, -2, 2);
      values[0] = 1 + 0x1p-8F;  // A tie in BF16.
      const EmbeddingBag table({3, dim, type}, GuardedBuffer<float>(values));
      ASSERT_EQ(bytes_of(table.rows()), expected_rows({type, dim}, values)) << "dim " << dim;
    }
  }
}

template <class Index, class Offset>
void check_random_call(Random& random, RowType type) {
  const RowModel row = {type, random.pick({1, 7, 33, 150})};
  const EmbeddingBagOptions options = {20, row.dim, type,
                                       random.pick({Pooling::kSum, Pooling::kMean})};
  const GuardedBuffer<u8> rows(20 * row.bytes());
  for (int i = 0; i < 20; ++i) row.fill_at_random(random, &rows[i * row.bytes()]);
  const EmbeddingBag table = random.one_in(2) ? EmbeddingBag::view_rows(options, rows)
                                              : EmbeddingBag::copy_rows(options, rows);

  std::vector<Offset> offsets =
      random.values<Offset>(random.between(1, 12), 0, random.pick({1, 9}));
  offsets[0] = 0;
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  const GuardedBuffer<Index> indices(random.values<Index>(offsets.back(), 0, 19));
  const GuardedBuffer<float> weights(random.values<float>(indices.size(), -2, 2));
  const bool weighted = random.one_in(2);

  std::vector<float> expected;
  for (std::size_t bag = 0; bag + 1 < offsets.size(); ++bag) {
    const Offset length = offsets[bag + 1] - offsets[bag];
    for (int column = 0; column < row.dim; ++column) {
      float sum = 0;
      for (Offset i = offsets[bag]; i < offsets[bag + 1]; ++i) {
        sum = row.add_to(sum, &rows[indices[i] * row.bytes()], column, weighted ? weights[i] : 1);
      }
      const bool divides = options.pooling == Pooling::kMean && length > 0;
      expected.push_back(divides ? sum * (1.0F / static_cast<float>(length)) : sum);
    }
  }

  const GuardedBuffer<Offset> guarded_offsets(offsets);
  const GuardedBuffer<float> output(expected.size());
  output.fill(NAN);
  const int threads = random.pick({1, 2, 3, 16});
  const auto run_threads = threads == 3 ? run_at_once : run_in_turn;
  run_threads(threads, [&](int id) {
    if (weighted)
      return table.run_with_weights(indices, guarded_offsets, weights, output, id, threads);
    table.run(indices, guarded_offsets, output, id, threads);
  });
  EXPECT_EQ(output.to_vector(), expected);
}

TEST_P(Table, MatchesTheOracleOnAnyNumberOfThreads) {
  Random random;
  for (int round = 0; round < 24; ++round) {
    check_random_call<i32, i32>(random, kRowTypes[round % 6]);
    check_random_call<i64, i64>(random, kRowTypes[round % 6]);
    check_random_call<i32, i64>(random, kRowTypes[round % 6]);
  }
}

// The bags that each thread id writes.
std::vector<int> bags_of_each_id(const std::vector<i64>& lengths, int threads) {
  std::vector<i64> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  const EmbeddingBag table({1, 1}, std::vector<float>{1});
  std::vector<int> counts;
  for (int id = 0; id < threads; ++id) {
    std::vector<float> output(lengths.size(), -1);
    table.run(std::vector<i32>(offsets.back()), offsets, output, id, threads);
    counts.push_back(
        static_cast<int>(std::ssize(output) - std::count(output.begin(), output.end(), -1)));
  }
  return counts;
}

TEST(TableThreads, ShareTheWorkAndNotTheNumberOfBags) {
  std::vector<i64> lengths(101, 8);
  lengths.front() = 998;
  EXPECT_EQ(bags_of_each_id(lengths, 2), std::vector<int>({1, 100}));
  std::reverse(lengths.begin(), lengths.end());
  EXPECT_EQ(bags_of_each_id(lengths, 2), std::vector<int>({100, 1}));
  EXPECT_EQ(bags_of_each_id(std::vector<i64>(90, 0), 3), std::vector<int>({30, 30, 30}));
}

TEST(TableRows, AViewReadsThemInPlaceAndACopyDoesNot) {
  Bytes rows(4);
  const EmbeddingBagOptions options = {1, 1, RowType::kFloat32};
  const EmbeddingBag viewed = EmbeddingBag::view_rows(options, rows);
  const EmbeddingBag copied = EmbeddingBag::copy_rows(options, rows);
  rows[3] = 0x40;
  EXPECT_EQ(bytes_of(viewed.rows()), rows);
  EXPECT_EQ(bytes_of(copied.rows()), Bytes(4));
}

TEST(TableRows, MayBeLargerThan4GiB) {
  const i64 row_count = i64{5} << 22;
  const GuardedBuffer<u8> rows(row_count * 256);
  write_number(RowType::kFloat32, rows.end() - 4, 7);
  const EmbeddingBag table = EmbeddingBag::view_rows({row_count, 64, RowType::kFloat32}, rows);
  std::vector<float> output(64);
  table.run(std::vector<i32>{0, static_cast<i32>(row_count - 1)}, std::vector<i32>{0, 2}, output);
  EXPECT_EQ(output.back(), 7);
}

TEST_P(Table, EveryThreadIdNamesABadIndexAndWritesNothing) {
  const EmbeddingBag table({10, 2}, std::vector<float>(20));
  const GuardedBuffer<float> output(4);
  output.make_read_only();
  const auto check = [&]<class Index>(Index bad, int position) {
    std::vector<Index> indices(70, 9);
    indices[position] = bad;
    const std::string words = "indices[" + std::to_string(position) + "] is " + std::to_string(bad);
    return refuses(
        [&] { table.run(indices, std::vector<i32>{0, 35, 70}, output, position % 2, 2); }, {words});
  };
  for (int position = 0; position < 70; ++position) {
    for (const i32 bad : {-1, 10, INT32_MIN, INT32_MAX}) ASSERT_TRUE(check(bad, position));
    for (const i64 bad : {i64{-1}, i64{10}, i64{1} << 32, INT64_MIN})
      ASSERT_TRUE(check(bad, position));
  }
}

TEST_P(Table, NamesAnOffsetThatFalls) {
  const EmbeddingBag table({1, 1}, std::vector<float>(1));
  const GuardedBuffer<float> output(40);
  output.make_read_only();
  for (int position = 1; position <= 40; ++position) {
    for (const i64 bad : {i64{position - 2}, INT64_MIN}) {
      std::vector<i64> offsets(41);
      std::iota(offsets.begin(), offsets.end(), 0);
      offsets[position] = bad;
      ASSERT_TRUE(refuses([&] { table.run(std::vector<i32>(40), offsets, output); },
                          {"offsets[" + std::to_string(position) + "] is " + std::to_string(bad)}));
    }
  }
}

TEST(TableRefusals, OfACallNameTheCause) {
  using Ints = std::vector<i32>;
  const EmbeddingBag table({10, 2}, std::vector<float>(20));
  const GuardedBuffer<float> output(2);
  output.make_read_only();
  const Ints one = {0, 1};
  EXPECT_TRUE(refuses([&] { table.run(Ints{1}, Ints{}, output); },
                      {"EmbeddingBag::run", "offsets is empty"}));
  EXPECT_TRUE(refuses([&] { table.run(Ints{1}, Ints{1, 1}, output); }, {"offsets[0] is 1"}));
  EXPECT_TRUE(
      refuses([&] { table.run(Ints{1, 1}, one, output); }, {"offsets[1] is 1", "indices, 2"}));
  EXPECT_TRUE(
      refuses([&] { table.run(Ints{1}, Ints{0, 1, 1}, output); }, {"output has 2", "2 bags of 2"}));
  EXPECT_TRUE(refuses([&] { table.run(Ints{1}, one, output, 2, 2); }, {"thread_id is 2"}));
  EXPECT_TRUE(refuses([&] { table.run({static_cast<i32*>(nullptr), 1}, one, output); },
                      {"indices is null"}));
  EXPECT_TRUE(refuses([&] { table.run(Ints{1}, one, {nullptr, 2}); }, {"output is null"}));
  EXPECT_TRUE(refuses([&] { table.run_with_weights(Ints{1}, one, {}, output); },
                      {"weights has 0", "1 indices"}));
  EXPECT_TRUE(refuses([&] { table.run_with_weights(Ints{1}, one, {&output[1], 1}, output); },
                      {"weights overlaps output"}));
  const EmbeddingBag empty({0, 2}, {});
  EXPECT_TRUE(refuses([&] { empty.run(Ints{0}, one, output); }, {"indices[0] is 0", "0 rows"}));
}

TEST(TableRefusals, OfATableNameTheCause) {
  const auto make = [](const EmbeddingBagOptions& options, float last_value = 0) {
    return [=] { EmbeddingBag(options, std::vector<float>{0, 0, 0, 0, 0, last_value}); };
  };
  EXPECT_TRUE(refuses(make({-1, 2}), {"num_embeddings is -1"}));
  EXPECT_TRUE(refuses(make({INT64_MAX, 2}), {"num_embeddings"}));
  EXPECT_TRUE(refuses(make({3, 0}), {"embedding_dim is 0"}));
  EXPECT_TRUE(refuses(make({3, 2, static_cast<RowType>(6)}), {"row_type is 6"}));
  EXPECT_TRUE(refuses(make({3, 2, RowType::kInt8, static_cast<Pooling>(2)}), {"pooling is 2"}));
  EXPECT_TRUE(refuses(make({4, 2}), {"table has 6", "4 rows of 2"}));
  for (const RowType type : kRowTypes) {
    EXPECT_TRUE(refuses(make({3, 2, type}, NAN), {"table[5], in row 2, is nan"}));
    EXPECT_TRUE(refuses(make({3, 2, type}, -INFINITY), {"table[5]", "finite"}));
  }
  EXPECT_TRUE(refuses(make({3, 2, RowType::kFloat16}, 65520), {"table[5]", "too large"}));
  EXPECT_TRUE(refuses(make({3, 2, RowType::kBfloat16}, 0x1.FFp127F), {"table[5]", "too large"}));
  EXPECT_TRUE(refuses(make({3, 2, RowType::kInt4}, -1e5F), {"row 2", "FP16"}));
  EXPECT_NO_THROW(make({3, 2, RowType::kFloat16}, 65519)());
  const Bytes rows(29);
  EXPECT_TRUE(refuses([&] { EmbeddingBag::view_rows({3, 2}, rows); },
                      {"view_rows", "29 bytes", "3 rows of 10"}));
  EXPECT_TRUE(refuses([&] { EmbeddingBag::copy_rows({3, 2}, {nullptr, 30}); }, {"rows is null"}));
}

}  // namespace
}  // namespace briskgemm::test
