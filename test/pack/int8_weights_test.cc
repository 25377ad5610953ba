// Packing, unpacking and storing int8 weights.
#include <gtest/gtest.h>
#include <fstream>
#include <iterator>

#include "briskgemm/stored_weights.h"
#include "fbgemm/Fbgemm.h"
#include "support/each_target.h"
#include "support/int8_trial.h"
#include "support/refusal.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

using PackB = fbgemm::PackBMatrix<i8>;

using Int8Weights = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Int8Weights);

// Packs into a buffer that starts `offset` bytes past a page boundary and is full of `junk`.
std::vector<i8> stored_bytes(const Int8Trial& t, int offset = 0, i8 junk = 0) {
  const GemmCase& gemm = t.spec;
  const GuardedBuffer<i8> buffer(offset + gemm.groups * PackB::packedBufferSize(gemm.k, gemm.n),
                                 Guard::kBefore);
  buffer.fill(junk);
  PackB packed(gemm.transpose_b ? kTransposed : kPlain, gemm.groups * gemm.k, gemm.n, t.b.data(),
               t.ldb, buffer.data() + offset, gemm.groups);
  EXPECT_EQ(packed.getBuf(), buffer.data() + offset);
  return {buffer.begin() + offset, buffer.end()};
}

testing::AssertionResult multiplies_right(Int8Trial& t, std::unique_ptr<PackB> weights) {
  t.packed_b = std::move(weights);
  t.c.reset();
  t.run(0, 1);
  return t.c.is_right() << t.describe();
}

GemmCase random_weights(Random& random) {
  GemmCase gemm = {2, random.between(1, 150), random.between(1, 140), random.pick({1, 1, 2, 5})};
  gemm.stage = {.kind = Stage::kMemCopy};
  gemm.transpose_b = random.one_in(2);
  gemm.b_gap = random.pick({0, random.between(1, 40)});
  gemm.guard = random.pick({Guard::kBehind, Guard::kBefore});
  return gemm;
}

TEST_P(Int8Weights, UnpackRestoresTheSourceAndLeavesItsGaps) {
  Random random;
  for (int round = 0; round < 120; ++round) {
    GemmCase gemm = random_weights(random);
    gemm.callers_buffers = random.one_in(2);
    if (random.one_in(3)) gemm.blocking = fbgemm::BlockingFactors{3, 16, 16, 2, 60, 24, 64};
    const auto t = int8_trial(gemm);
    t->pack();
    const std::vector<i8> source = t->b.to_vector();
    t->b.fill(Int8Trial::kGapWeight);
    t->packed_b->unpack(t->b.data(), gemm.blocking ? &*gemm.blocking : nullptr);
    ASSERT_EQ(t->b.to_vector(), source) << t->describe();
  }
}

TEST_P(Int8Weights, StoredBytesDependOnTheWeightsAlone) {
  Random random;
  for (int round = 0; round < 60; ++round) {
    GemmCase gemm = random_weights(random);
    const int most = random.pick({3, 20, 127});
    gemm.b = [&](int k, int j) { return Random(1000 * k + j).between(-most - 1, most); };
    force_target(GetParam());
    const std::vector<i8> bytes = stored_bytes(*int8_trial(gemm), random.between(0, 63), 85);
    force_target(Target::kPortable);
    gemm.transpose_b = !gemm.transpose_b;
    gemm.b_gap = 0;
    ASSERT_EQ(stored_bytes(*int8_trial(gemm)), bytes) << int8_trial(gemm)->describe();
  }
}

TEST_P(Int8Weights, AreAdoptedReadOnlyAtAnyAlignment) {
  Random random;
  for (int offset = 0; offset < 64; ++offset) {
    const auto t = int8_trial(random_weights(random));
    const GemmCase& gemm = t->spec;
    const std::vector<i8> bytes = stored_bytes(*t);
    const GuardedBuffer<i8> mapping(offset + bytes.size(), gemm.guard);
    i8* start = mapping.data() + (gemm.guard == Guard::kBefore ? offset : 0);
    std::copy(bytes.begin(), bytes.end(), start);
    mapping.make_read_only();
    const int rows = gemm.groups * gemm.k;
    ASSERT_TRUE(
        multiplies_right(*t, adopt_packed_b(start, bytes.size(), rows, gemm.n, gemm.groups)));
    EXPECT_EQ(t->packed_b->getBuf(), start);
    ASSERT_TRUE(
        multiplies_right(*t, std::make_unique<PackB>(gemm.transpose_b ? kTransposed : kPlain, rows,
                                                     gemm.n, nullptr, t->ldb, start, gemm.groups)));
    const GuardedBuffer<i8> unpacked(t->b.size());
    unpacked.fill(Int8Trial::kGapWeight);
    t->packed_b->unpack(unpacked.data());
    ASSERT_EQ(unpacked.to_vector(), t->b.to_vector());
  }
}

// The weights in data/int8_weights_v*.bin. Files like them must open for as long as the library
// lives.
const GemmCase kSample = {
    .n = 19, .k = 11, .groups = 2, .stage = {.kind = Stage::kMemCopy}, .b = [](int k, int j) {
      return (37 * k + 11 * j) % 199 - 99;
    }};

std::vector<i8> read_sample(int version = 2) {
  std::ifstream file(BRISKGEMM_TEST_DATA "/int8_weights_v" + std::to_string(version) + ".bin",
                     std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST_P(Int8Weights, TheSamplesOpenAndTheLastIsWhatPackingWrites) {
  const auto t = int8_trial(kSample);
  for (const int version : {1, 2}) {
    const GuardedBuffer sample(read_sample(version));
    sample.make_read_only();
    EXPECT_TRUE(multiplies_right(*t, adopt_packed_b(sample.data(), sample.size(), 22, 19, 2)));
    EXPECT_EQ(t->packed_b->getBuf(), sample.data());
  }
  EXPECT_EQ(stored_bytes(*t), read_sample());
}

TEST(StoredWeights, OwnStorageIsSealedForWhicheverThreadAsksFirst) {
  const auto t = int8_trial(kSample);
  const PackB packed(kPlain, 22, 19, t->b.data(), t->ldb, nullptr, 2);
  const std::vector<i8> sample = read_sample();
  run_at_once(4, [&](int /*thread_id*/) {
    const fbgemm::PackMatrix<PackB, i8>& base = packed;
    EXPECT_TRUE(std::equal(sample.begin(), sample.end(), base.getBuf()));
  });
}

std::function<void()> adopting(std::vector<i8> bytes, int rows = 22, int columns = 19,
                               int groups = 2) {
  return [=, bytes = std::move(bytes)] {
    adopt_packed_b(GuardedBuffer(bytes).data(), bytes.size(), rows, columns, groups);
  };
}

TEST(StoredWeights, AreRefusedWhenTruncated) {
  const std::vector<i8> sample = read_sample();
  ASSERT_NO_THROW(adopting(sample)());
  for (auto end = sample.begin(); end != sample.end(); ++end) {
    ASSERT_TRUE(refuses(adopting({sample.begin(), end}), {"truncated"})) << end - sample.begin();
  }
  EXPECT_TRUE(refuses([] { adopt_packed_b(nullptr, 1000, 22, 19, 2); }, {"null"}));
}

TEST(StoredWeights, AreRefusedWhenAnyBitOfTheHeaderIsWrong) {
  constexpr int kHeaderBytes = 64;
  for (const int version : {1, 2}) {
    for (int bit = 0; bit < 8 * kHeaderBytes; ++bit) {
      std::vector<i8> bytes = read_sample(version);
      bytes.at(bit / 8) = static_cast<i8>(bytes.at(bit / 8) ^ (1 << bit % 8));
      const char* cause = bit < 64 ? "not packed by BriskGEMM" : bit < 96 ? "version" : "damaged";
      ASSERT_TRUE(refuses(adopting(bytes), {cause})) << bit;
      ASSERT_TRUE(refuses([&] { PackB(kPlain, 22, 19, nullptr, 19, bytes.data(), 2); }, {cause}));
    }
  }
}

TEST(StoredWeights, AreRefusedWhenAnyBitAfterTheHeaderIsWrong) {
  const std::vector<i8> sample = read_sample();
  for (std::size_t bit = 8 * 64; bit < 8 * sample.size(); ++bit) {
    std::vector<i8> bytes = sample;
    bytes[bit / 8] = static_cast<i8>(bytes[bit / 8] ^ (1 << bit % 8));
    ASSERT_TRUE(
        refuses([&] { adopt_packed_b(bytes.data(), bytes.size(), 22, 19, 2); }, {"damaged"}))
        << bit;
  }
}

TEST(StoredWeights, AdoptionThroughANullSourceReadsOnlyTheHeader) {
  const std::vector<i8> sample = read_sample();
  const GuardedBuffer header(std::vector<i8>(sample.begin(), sample.begin() + 64));
  EXPECT_EQ(PackB(kPlain, 22, 19, nullptr, 19, header.data(), 2).getBuf(), header.data());
}

TEST(StoredWeights, MayNotOverlapThePlainMatrix) {
  std::vector<i8> bytes(1000, 1);
  EXPECT_TRUE(refuses([&] { PackB(kPlain, 4, 4, &bytes[127], 4, bytes.data()); }, {"overlaps"}));
  const PackB packed(kPlain, 4, 4, &bytes[128], 4, bytes.data());
  EXPECT_TRUE(refuses([&] { packed.unpack(&bytes[127]); }, {"overlaps"}));
}

TEST(PackMatrix, ComparesShapesAndWeights) {
  std::vector<i8> weights = Random().values<i8>(18 * 18);
  const PackB original(kPlain, 18, 17, weights.data(), 18);
  std::vector<i8> turned(17 * 18);
  fbgemm::transpose_simd(18, 17, weights.data(), 18, turned.data(), 18);
  EXPECT_TRUE(original.equals(PackB(kTransposed, 18, 17, turned.data(), 18)));
  EXPECT_FALSE(original.metaEquals(PackB(kPlain, 17, 17, weights.data(), 18)));
  EXPECT_FALSE(original.metaEquals(PackB(kPlain, 18, 18, weights.data(), 18)));
  EXPECT_FALSE(original.equals(PackB(kPlain, 18, 17, weights.data(), 18, nullptr, 2)));
  weights[17 * 18 + 16] ^= 1;
  const PackB changed(kPlain, 18, 17, weights.data(), 18);
  EXPECT_TRUE(original.metaEquals(changed));
  EXPECT_FALSE(original.equals(changed));
}

TEST(StoredWeights, AreRefusedForAnotherShape) {
  // The first three have the same packed size as the sample.
  for (const auto& [rows, columns, groups] :
       {std::array{24, 19, 2}, {22, 20, 2}, {18, 32, 2}, {22, 19, 1}, {0, 0, 1}}) {
    EXPECT_TRUE(refuses(adopting(read_sample(), rows, columns, groups), {"shape", "11 x 19"}));
  }
  EXPECT_TRUE(refuses(adopting(read_sample(), -22), {"nRow is -22"}));
  EXPECT_TRUE(refuses(adopting(read_sample(), 22, 19, 0), {"groups is 0"}));
}

TEST(StoredWeights, MayBeEmpty) {
  for (const GemmCase& gemm : {GemmCase{5, 0, 7, 2}, {5, 7, 0, 2}}) {
    const auto t = int8_trial(gemm);
    const GuardedBuffer bytes(stored_bytes(*t));
    EXPECT_TRUE(
        multiplies_right(*t, adopt_packed_b(bytes.data(), bytes.size(), 2 * gemm.k, gemm.n, 2)));
  }
}

TEST(PackMatrix, KnowsItsShape) {
  const auto t = int8_trial({5, 7, 9, 2});
  t->pack();
  EXPECT_EQ(t->packed_b->numRows(), 18);
  EXPECT_EQ(t->packed_b->numCols(), 7);
  EXPECT_EQ(t->packed_b->numGroups(), 2);
  EXPECT_TRUE(t->packed_b->isPrePacked());
  EXPECT_TRUE(refuses([&] { t->packed_b->unpack(nullptr); }, {"origin_buf is null"}));

  fbgemm::PackAMatrix<u8> plain(kTransposed, 5, 18, t->a.data(), 5, nullptr, 2);
  EXPECT_EQ(plain.numRows(), 5);
  EXPECT_EQ(plain.numCols(), 18);
  EXPECT_FALSE(plain.isPrePacked());
  EXPECT_EQ(plain.getRowOffsetBuffer(), nullptr);

  const fbgemm::BlockingFactors factors = {3, 16, 16, 2, 60, 256, 64};
  using WithOffsets = fbgemm::PackAWithRowOffset<u8>;
  EXPECT_EQ(WithOffsets::rowOffsetBufferSize(&factors), 60);
  std::vector<i32> offsets(WithOffsets::rowOffsetBufferSize());
  EXPECT_EQ(
      WithOffsets(kPlain, 5, 18, t->a.data(), 18, nullptr, 2, offsets.data()).getRowOffsetBuffer(),
      offsets.data());
  EXPECT_NE(WithOffsets(kPlain, 5, 18, t->a.data(), 18).getRowOffsetBuffer(), nullptr);
}

}  // namespace
}  // namespace briskgemm::test
