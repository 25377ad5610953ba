// Bad arguments throw, with a message that names the cause, before anything is written.
#include <gtest/gtest.h>
#include <cmath>
#include <optional>

#include "fbgemm/Fbgemm.h"
#include "support/int8_trial.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using fbgemm::BlockingFactors;
using Words = std::initializer_list<std::string_view>;

// A valid call, for tests to spoil.
struct Call {
  int m = 4;
  int n = 5;
  int a_depth = 6;
  int b_depth = 6;
  int a_groups = 1;
  int b_groups = 1;
  int lda = 6;
  int ldb = 5;
  int ldc = 20;
  fbgemm::matrix_op_t a_op = kPlain;
  fbgemm::matrix_op_t b_op = kPlain;
  float scale = 1;
  int zero_point = 3;
  int thread_id = 0;
  int num_threads = 1;
  std::string_view null = {};  // The pointer to pass as null.
  std::optional<int> stage_columns = {};
  std::optional<int> stage_groups = {};
  const BlockingFactors* a_factors = nullptr;
  const BlockingFactors* b_factors = nullptr;
  const BlockingFactors* factors = nullptr;
};

void run(const Call& call, Packer packer, std::vector<u8>& c) {
  const std::vector<u8> bytes(100, 1);
  const std::vector<i8> weights(100, 5);
  const std::vector<float> floats(100, 1);
  const std::vector<i32> ints(100, 1);
  std::vector<i32> c_buffer(100);
  const auto given = [&](std::string_view name, auto* data) {
    return name == call.null ? nullptr : data;
  };
  fbgemm::PackBMatrix<i8> b(call.b_op, call.b_depth, call.n, given("B", weights.data()), call.ldb,
                            nullptr, call.b_groups, call.b_factors);
  const auto multiply = [&](auto&& a) {
    fbgemm::DoNothing<> last;
    const fbgemm::ReQuantizeOutput<false, Granularity::GROUP, float> stage(
        last, given("C_multiplier", floats.data()), 0, 3, given("Bq_zero_point", ints.data()),
        a.getRowOffsetBuffer(), given("col_offsets", ints.data()), floats.data(),
        call.stage_columns.value_or(call.n * call.b_groups),
        call.stage_groups.value_or(call.b_groups), given("act_times_w_scale", floats.data()));
    fbgemm::fbgemmPacked(a, b, given("C", c.data()), c_buffer.data(), call.ldc, stage,
                         call.thread_id, call.num_threads, call.factors);
  };
  const u8* a = given("A", bytes.data());
  switch (packer) {
    case Packer::kMatrix:
      return multiply(fbgemm::PackAMatrix<u8>(call.a_op, call.m, call.a_depth, a, call.lda, nullptr,
                                              call.a_groups, call.a_factors));
    case Packer::kRowOffset:
      return multiply(fbgemm::PackAWithRowOffset<u8>(call.a_op, call.m, call.a_depth, a, call.lda,
                                                     nullptr, call.a_groups, nullptr,
                                                     call.a_factors));
    case Packer::kQuantizing:
      return multiply(fbgemm::PackAWithQuantRowOffset<u8>(
          call.a_op, call.m, call.a_depth, given("A", floats.data()), call.lda, nullptr, call.scale,
          call.zero_point, call.a_groups, nullptr, call.a_factors));
  }
}

template <class Error = std::invalid_argument>
testing::AssertionResult refused_by(Packer packer, const Call& call, Words words) {
  std::vector<u8> c(100, 77);
  testing::AssertionResult result = refuses<Error>([&] { run(call, packer, c); }, words);
  if (c != std::vector<u8>(100, 77)) return testing::AssertionFailure() << "wrote to C";
  return result << " with packer " << static_cast<int>(packer);
}

template <class Error = std::invalid_argument>
testing::AssertionResult refused(const Call& call, Words words) {
  for (const Packer packer : kPackers) {
    if (auto result = refused_by<Error>(packer, call, words); !result) return result;
  }
  return testing::AssertionSuccess();
}

TEST(Int8Arguments, TheUnspoiledCallWorks) {
  for (const Packer packer : kPackers) {
    std::vector<u8> c(100, 77);
    run({}, packer, c);
    const int a = packer == Packer::kQuantizing ? 1 + 3 : 1;
    EXPECT_EQ(c[0], 6 * a * (5 - 1) - 3 + 1);
  }
}

TEST(Int8Arguments, NegativeSizes) {
  EXPECT_TRUE(refused({.m = -2}, {"PackA", "nRow"}));
  EXPECT_TRUE(refused_by(Packer::kMatrix, {.m = -2}, {"-2"}));
  EXPECT_TRUE(refused({.a_depth = -6}, {"PackA", "nCol"}));
  EXPECT_TRUE(refused({.n = -2}, {"PackBMatrix", "nCol", "-2"}));
  EXPECT_TRUE(refused({.b_depth = -6}, {"PackBMatrix", "nRow", "-6"}));
  EXPECT_TRUE(refuses([] { fbgemm::PackBMatrix<i8>::packedBufferSize(-3, 4); }, {"-3"}));
}

TEST(Int8Arguments, ShortLeadingDimensions) {
  EXPECT_TRUE(refused({.lda = 5}, {"PackA", "ld is 5"}));
  EXPECT_TRUE(refused({.lda = 3, .a_op = kTransposed}, {"PackA", "ld is 3"}));
  EXPECT_TRUE(refused({.a_groups = 2, .b_groups = 2, .lda = 3}, {"PackA", "ld is 3"}));
  EXPECT_TRUE(refused({.lda = -6}, {"PackA", "ld is"}));
  EXPECT_TRUE(refused({.ldb = 4}, {"PackBMatrix", "ld is 4"}));
  EXPECT_TRUE(refused({.ldb = 5, .b_op = kTransposed}, {"PackBMatrix", "ld is 5"}));
  EXPECT_TRUE(refused({.ldc = 4}, {"ldc is 4"}));
  EXPECT_TRUE(refused({.a_groups = 2, .b_groups = 2, .ldc = 9}, {"ldc is 9"}));
  EXPECT_TRUE(refused({.ldc = -1}, {"ldc is"}));
}

TEST(Int8Arguments, NullPointers) {
  EXPECT_TRUE(refused({.null = "A"}, {"PackA", "smat", "null"}));
  EXPECT_TRUE(refused({.null = "B"}, {"PackBMatrix", "smat", "null"}));
  EXPECT_TRUE(refused({.null = "C"}, {"C is null"}));
  for (const char* name : {"C_multiplier", "col_offsets", "act_times_w_scale"}) {
    EXPECT_TRUE(refused({.null = name}, {name, "null"}));
  }
  EXPECT_TRUE(refused_by(Packer::kRowOffset, {.null = "Bq_zero_point"}, {"Bq_zero_point", "null"}));
}

// An empty std::vector has a null data().
TEST(Int8Arguments, EmptyMatricesMayBeNull) {
  std::vector<u8> c(100);
  for (const Packer packer : kPackers) {
    for (const char* name : {"A", "C"}) EXPECT_NO_THROW(run({.m = 0, .null = name}, packer, c));
    for (const char* name : {"B", "C", "col_offsets"}) {
      EXPECT_NO_THROW(run({.n = 0, .null = name}, packer, c)) << name;
    }
    for (const char* name : {"A", "B"}) {
      EXPECT_NO_THROW(run({.a_depth = 0, .b_depth = 0, .null = name}, packer, c)) << name;
    }
  }
}

TEST(Int8Arguments, DepthsThatDiffer) {
  EXPECT_TRUE(refused({.b_depth = 8}, {"6", "8"}));
  EXPECT_TRUE(refused({.b_depth = 5}, {"6", "5"}));
}

TEST(Int8Arguments, Groups) {
  EXPECT_TRUE(refused({.a_groups = 0}, {"groups is 0"}));
  EXPECT_TRUE(refused({.b_groups = -1}, {"groups is -1"}));
  EXPECT_TRUE(refused<std::runtime_error>({.a_groups = 4}, {"groups", "4", "6"}));
  EXPECT_TRUE(refused<std::runtime_error>({.b_groups = 4}, {"groups", "4", "6"}));
  EXPECT_TRUE(refused<std::runtime_error>({.a_groups = 2, .b_groups = 3}, {"groups", "2", "3"}));
}

// Either would send the stage past the end of its arrays.
TEST(Int8Arguments, AStageThatDoesntFitTheWeights) {
  EXPECT_TRUE(refused({.stage_columns = 4}, {"nCol", "4"}));
  EXPECT_TRUE(refused({.stage_columns = 0}, {"nCol", "0"}));
  EXPECT_TRUE(refused({.stage_groups = 0}, {"groups", "0"}));
  EXPECT_TRUE(refused({.stage_groups = 2}, {"groups", "2"}));
}

TEST(Int8Arguments, ThreadIds) {
  EXPECT_TRUE(refused({.thread_id = 2, .num_threads = 2}, {"thread_id is 2"}));
  EXPECT_TRUE(refused({.thread_id = -1}, {"thread_id is -1"}));
  EXPECT_TRUE(refused({.num_threads = 0}, {"num_threads is 0"}));
  EXPECT_TRUE(refused({.m = 0, .thread_id = 1}, {"thread_id is 1"}));
}

TEST(Int8Arguments, QuantizationParameters) {
  for (const float scale : {0.0F, 1e-40F, NAN}) {
    EXPECT_TRUE(refused_by<std::runtime_error>(Packer::kQuantizing, {.scale = scale}, {"scale"}));
  }
}

TEST(Int8Arguments, NonsenseBlockingFactors) {
  const std::initializer_list<std::pair<const char*, int BlockingFactors::*>> fields = {
      {"MR", &BlockingFactors::MR},         {"NR", &BlockingFactors::NR},
      {"NR_MIN", &BlockingFactors::NR_MIN}, {"ROW_INTERLEAVE", &BlockingFactors::ROW_INTERLEAVE},
      {"MCB", &BlockingFactors::MCB},       {"KCB", &BlockingFactors::KCB},
      {"NCB", &BlockingFactors::NCB}};
  for (const auto& [name, field] : fields) {
    for (const int value : {0, -8, field == &BlockingFactors::ROW_INTERLEAVE ? 3 : -1}) {
      BlockingFactors factors = {8, 48, 16, 4, 384, 512, 48};
      factors.*field = value;
      const std::string cause = name + (" is " + std::to_string(value));
      EXPECT_TRUE(refused({.a_factors = &factors}, {cause}));
      EXPECT_TRUE(refused({.b_factors = &factors}, {cause}));
      EXPECT_TRUE(refused({.factors = &factors}, {cause}));
    }
  }
}

TEST(Int8Arguments, WeightsTooDeepForAnExactSum) {
  const std::vector<i8> weights(65793);
  EXPECT_TRUE(refuses([&] { fbgemm::PackBMatrix<i8>(kPlain, 65793, 1, weights.data(), 1); },
                      {"65793", "65792"}));
}

TEST(Int8Arguments, APackedSizeThatAnIntCannotHold) {
  EXPECT_TRUE(refuses([] { fbgemm::PackBMatrix<i8>::packedBufferSize(65536, 65536); }));
}

TEST(Int8Arguments, RawSumsNeedTheirBuffer) {
  const auto t = int8_trial({.stage = {.kind = Stage::kDoNothing}});
  t->pack();
  fbgemm::PackAMatrix<u8> a(kPlain, 13, 29, t->a.data(), t->lda);
  const fbgemm::DoNothing<i32, i32> last;
  EXPECT_TRUE(refuses(
      [&] { fbgemm::fbgemmPacked(a, *t->packed_b, t->c.data<i32>(), nullptr, 37, last, 0, 1); },
      {"null"}));
}

}  // namespace
}  // namespace briskgemm::test
