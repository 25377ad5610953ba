// What a stage written by a user may rely on.
#include <gtest/gtest.h>
#include <stdexcept>

#include "fbgemm/Fbgemm.h"
#include "support/each_target.h"
#include "support/int8_trial.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

using fbgemm::block_type_t;
using PackA = fbgemm::PackAWithRowOffset<u8>;
constexpr fbgemm::BlockingFactors kSmallBlocks = {4, 32, 16, 4, 10, 32, 48};

class UserStages : public EachTarget {
 protected:
  // Packs the weights of `gemm`, and returns its activations.
  std::unique_ptr<PackA> prepare(const GemmCase& gemm) {
    t = int8_trial(gemm);
    t->pack();
    t->c.reset();
    visits.assign(t->sums.products.size(), 0);
    return std::make_unique<PackA>(kPlain, gemm.m, gemm.groups * gemm.k, t->a.data(), t->lda,
                                   nullptr, gemm.groups, nullptr, blocking());
  }

  template <class Out, class Last>
  void multiply(PackA& a, Out* c, const Last& last, int threads = 3) {
    run_in_turn(threads, [&](int id) {
      fbgemm::fbgemmPacked(a, *t->packed_b, c, t->c_buffer.data(), t->c.ld(), last, id, threads,
                           blocking());
    });
  }

  // Calls visit(row, column) on each element of `block`, and counts the visit.
  void walk(const block_type_t& block, const std::function<void(int, int)>& visit) {
    EXPECT_GT(block.row_size, 0);
    ASSERT_GT(block.col_size, 0);
    EXPECT_EQ(t->sums.group_of(block.col_start),
              t->sums.group_of(block.col_start + block.col_size - 1));
    for (int i = block.row_start; i < block.row_start + block.row_size; ++i) {
      for (int j = block.col_start; j < block.col_start + block.col_size; ++j) {
        ++visits.at(i * t->sums.columns + j);
        visit(i, j);
      }
    }
  }

  bool each_was_visited_once() const { return visits == std::vector<int>(visits.size(), 1); }

  // A next stage, which gets the finished output as its input.
  template <class T>
  UserStage<T, T> follower(std::vector<T>& copy) {
    copy.resize(t->c.span());
    return {[this, &copy](T* out, T* in, const block_type_t& block, int ld_out, int ld_in) {
      EXPECT_TRUE(out == t->c.data<T>() && in == out);
      EXPECT_TRUE(ld_out == t->c.ld() && ld_in == ld_out);
      walk(block, [&](int i, int j) { copy[i * ld_out + j] = out[i * ld_out + j]; });
    }};
  }

  template <class T>
  void expect_followed(const std::vector<T>& copy) {
    EXPECT_TRUE(t->c.is_right());
    EXPECT_TRUE(each_was_visited_once());
    EXPECT_EQ(copy, std::vector<T>(t->c.data<T>(), t->c.data<T>() + t->c.span()));
  }

  const fbgemm::BlockingFactors* blocking() const {
    return t->spec.blocking ? &*t->spec.blocking : nullptr;
  }

  std::shared_ptr<Int8Trial> t;
  std::vector<int> visits;
};
BRISKGEMM_FOR_EACH_TARGET(UserStages);

TEST_P(UserStages, SeeEachFinishedSumOnceWithItsRowSum) {
  for (const GemmCase& gemm : {GemmCase{.m = 25, .n = 70, .k = 99, .groups = 3, .c_gap = 5},
                               {.m = 25, .n = 70, .k = 99, .groups = 3, .blocking = kSmallBlocks},
                               {1100, 3, 40},
                               {2, 4500, 7},
                               {9, 17, 9000},
                               {6, 20, 0}}) {
    const auto a = prepare(gemm);
    const i32* row_sums = a->getRowOffsetBuffer();
    std::vector<double> c(t->c.span());  // A type that no built-in stage writes.
    int wrong = 0;
    multiply(*a, c.data(),
             UserStage<double>{[&](double* out, i32* in, const block_type_t& block, int ld_out,
                                   int ld_in) {
               EXPECT_TRUE(out == c.data() && ld_out == t->c.ld());
               ASSERT_LE(block.row_size, PackA::rowOffsetBufferSize(blocking()));
               walk(block, [&](int i, int j) {
                 i32& sum = in[(i - block.row_start) * ld_in + j - block.col_start];
                 wrong += static_cast<int>(sum != t->sums.product(i, j));
                 wrong += static_cast<int>(row_sums[i - block.row_start] != t->sums.row_sum(i, j));
                 sum = -1;  // The block is the stage's to spoil.
               });
             }});
    EXPECT_EQ(wrong, 0) << t->describe();
    EXPECT_TRUE(each_was_visited_once()) << t->describe();
  }
}

TEST_P(UserStages, FollowMemCopy) {
  const auto a = prepare({25, 70, 99, 2, {.kind = Stage::kMemCopy}});
  std::vector<i32> copy;
  auto next = follower(copy);
  multiply(*a, t->c.data<i32>(), fbgemm::memCopy<i32, i32, decltype(next)>(next));
  expect_followed(copy);
}

template <class Next>
using Requantizer = fbgemm::ReQuantizeOutput<false, Granularity::OUT_CHANNEL, i32, u8, i32, Next>;

template <class Built, class Next>
Built requantizer(const StageData& data, PackA& a, Next& next) {
  return Built(next, data.multipliers.data(), data.spec.c_zero_point, data.spec.a_zero_point,
               data.b_zero_points.data(), a.getRowOffsetBuffer(), data.col_offsets(),
               data.bias<i32>(), data.columns, data.groups);
}

TEST_P(UserStages, FollowReQuantizeOutput) {
  for (const GemmCase& gemm : {GemmCase{25, 70, 99, 2},
                               {.m = 25, .n = 70, .k = 99, .blocking = kSmallBlocks},
                               {600, 2, 70}}) {
    const auto a = prepare(gemm);
    std::vector<u8> copy;
    auto next = follower(copy);
    multiply(*a, t->c.data<u8>(), requantizer<Requantizer<decltype(next)>>(t->stage, *a, next));
    expect_followed(copy);
  }
}

TEST_P(UserStages, FollowReQuantizeForFloat) {
  const auto a = prepare({25, 70, 99, 2, {.kind = Stage::kFloat, .relu = true}});
  std::vector<float> copy;
  auto next = follower(copy);
  const StageData& data = t->stage;
  multiply(*a, t->c.data<float>(),
           fbgemm::ReQuantizeForFloat<true, Granularity::OUT_CHANNEL, float, i32, decltype(next)>(
               next, StageData::kActivationScale, data.multipliers.data(), data.spec.a_zero_point,
               data.b_zero_points.data(), a->getRowOffsetBuffer(), data.col_offsets(),
               data.bias<float>(), data.columns, data.groups));
  expect_followed(copy);
}

template <class Base>
struct Watching : Base {
  using Base::Base;

  template <fbgemm::inst_set_t kIsa, class Out>
  int f(Out* out, i32* in, const block_type_t& block, int ld_out, int ld_in) const {
    *seen += block.row_size * block.col_size;
    return Base::template f<kIsa>(out, in, block, ld_out, ld_in);
  }

  int* seen = nullptr;
};

TEST_P(UserStages, SubclassesKeepTheirOwnF) {
  int seen = 0;
  auto a = prepare({25, 70, 99, 2});
  fbgemm::DoNothing<> last;
  auto bytes = requantizer<Watching<Requantizer<decltype(last)>>>(t->stage, *a, last);
  bytes.seen = &seen;
  multiply(*a, t->c.data<u8>(), bytes);
  EXPECT_TRUE(t->c.is_right());
  EXPECT_EQ(seen, 25 * 140);

  seen = 0;
  a = prepare({25, 70, 99, 2, {.kind = Stage::kMemCopy}});
  Watching<fbgemm::DoNothing<i32, i32>> next;
  next.seen = &seen;
  multiply(*a, t->c.data<i32>(), fbgemm::memCopy<i32, i32, decltype(next)>(next));
  EXPECT_TRUE(t->c.is_right());
  EXPECT_EQ(seen, 25 * 140);
}

TEST_P(UserStages, MayCallTheLibrary) {
  const auto a = prepare({.m = 25, .n = 70, .k = 99, .blocking = kSmallBlocks});
  int calls = 0;
  multiply(
      *a, t->c.data<u8>(),
      UserStage<u8>{[&](u8* out, i32* in, const block_type_t& block, int ld_out, int ld_in) {
        // Each inner call wants more scratch than the one before.
        EXPECT_TRUE(is_right(int8_trial(
            {.m = 20 + 30 * ++calls, .stage = {.wrapped = true}, .packer = Packer::kQuantizing})));
        t->stage.call_f(out, in, a->getRowOffsetBuffer(), block, ld_out, ld_in);
      }});
  EXPECT_TRUE(t->c.is_right());
}

TEST_P(UserStages, MayThrow) {
  const auto a = prepare({25, 70, 99});
  const UserStage<u8> failing = {
      [](u8*, i32*, const block_type_t&, int, int) { throw std::range_error("from the stage"); }};
  EXPECT_THROW(multiply(*a, t->c.data<u8>(), failing), std::range_error);
  EXPECT_TRUE(is_right(t));
}

}  // namespace
}  // namespace briskgemm::test
