#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "fbgemm/FbgemmBF16.h"
#include "fbgemm/FbgemmFP16.h"
#include "fbgemm/FbgemmFP32.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/random.h"
#include "support/refusal.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

using fbgemm::PackedGemmMatrixBF16;
using fbgemm::PackedGemmMatrixFP16;
using fbgemm::PackedGemmMatrixFP32;

using PackingFloats = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(PackingFloats);

template <class T>
bool same_bytes(const T* actual, const std::vector<T>& expected) {
  return expected.empty() || std::memcmp(actual, expected.data(), expected.size() * sizeof(T)) == 0;
}

// A weight matrix in each of its forms, made by the documented formulas.
template <class T>
struct Sample {
  Sample(Random& random, bool default_layout) {
    k = random.pick({0, 1, 3, 16, 37, 130, 515});
    n = random.pick({0, 1, 7, 16, 32, 33, 90});
    brow = random.pick({1, 5, 37, 512});
    bcol = default_layout ? 32 : random.pick({16, 32});
    nbrow = (k + brow - 1) / brow;
    nbcol = (n + bcol - 1) / bcol;
    last_brow = k % brow == 0 ? brow : k % brow;
    if (!default_layout) last_brow = random.between(last_brow, brow);
    trans = random.pick({kPlain, kTransposed});
    alpha = random.pick({1.0F, -0.37F});
    source = random.values(k * n, -4.0F, 4.0F);
    plain.resize(source.size());
    packed.resize(k == 0 ? 0 : ((nbrow - 1) * brow + last_brow) * nbcol * bcol);
    for (int r = 0; r < k; ++r) {
      for (int c = 0; c < n; ++c) {
        const int i = trans == kPlain ? r * n + c : c * k + r;
        packed[index(r, c)] = plain[i] = fbgemm::TypeConverter<T>()(alpha * source[i]);
      }
    }
  }

  int index(int r, int c) const {
    const int h = r / brow == nbrow - 1 ? last_brow : brow;
    return r / brow * nbcol * brow * bcol + c / bcol * h * bcol + r % brow * bcol + c % bcol;
  }

  int k, n, brow, last_brow, bcol, nbrow, nbcol;
  fbgemm::matrix_op_t trans;
  float alpha;
  std::vector<float> source;
  std::vector<T> plain, packed;
};

template <class T>
void check_default_layout() {
  Random random;
  for (int round = 0; round < 80; ++round) {
    Sample<T> s(random, true);
    const GuardedBuffer<float> source(s.source, random.pick({Guard::kBehind, Guard::kBefore}));
    const fbgemm::PackedGemmMatrixB<T> b(s.trans, s.k, s.n, s.alpha, source.data(), s.brow);
    ASSERT_EQ((std::vector{b.numRows(), b.numCols(), b.blockRowSize(), b.lastBrow(),
                           b.blockColSize(), b.numBrow(), b.numBcol()}),
              (std::vector{s.k, s.n, s.brow, s.last_brow, s.bcol, s.nbrow, s.nbcol}));
    ASSERT_EQ(b.matSize(), s.nbrow * s.brow * s.nbcol * s.bcol);
    s.packed.resize(b.matSize());
    ASSERT_TRUE(b.packed());
    ASSERT_TRUE(same_bytes(b.pmat(), s.packed)) << s.k << " x " << s.n;
    const GuardedBuffer<T> plain(s.plain.size());
    b.unpack(plain.data(), s.trans);
    ASSERT_TRUE(same_bytes(plain.data(), s.plain));
  }
}

template <class T>
void check_borrowed_layout() {
  Random random;
  for (int round = 0; round < 80; ++round) {
    const Sample<T> s(random, false);
    const GuardedBuffer<T> storage(s.packed.size(), random.pick({Guard::kBehind, Guard::kBefore}));
    storage.fill(T{7});
    fbgemm::PackedGemmMatrixB<T> b(s.k, s.n, s.brow, s.last_brow, s.bcol, s.nbrow, s.nbcol,
                                   storage.size(), 2, storage.data());
    b.packFromSrc(s.trans, s.alpha, s.source.data());
    ASSERT_TRUE(same_bytes(storage.data(), s.packed)) << s.k << " x " << s.n;
    for (int r = 0; r < s.k && s.n > 0; ++r) {
      const int c = random.between(0, s.n - 1);
      ASSERT_EQ(&b(r, c), &storage[s.index(r, c)]);
    }

    // From a copy, and from the storage itself.
    const bool in_place = random.one_in(2);
    const GuardedBuffer<T> packed(s.packed), plain(s.plain);
    b.unpackFromSrc(s.trans, in_place ? b.pmat() : packed.data());
    ASSERT_FALSE(b.packed());
    ASSERT_TRUE(same_bytes(storage.data(), s.plain));
    b.packFromSrc(s.trans, in_place ? b.pmat() : plain.data());
    ASSERT_TRUE(b.packed());
    ASSERT_TRUE(same_bytes(storage.data(), s.packed));
  }
}

TEST_P(PackingFloats, DefaultLayout) {
  check_default_layout<fbgemm::float16>();
  check_default_layout<Bfloat16>();
  check_default_layout<float>();
}

TEST_P(PackingFloats, BorrowedLayout) {
  check_borrowed_layout<fbgemm::float16>();
  check_borrowed_layout<float>();
}

TEST_P(PackingFloats, Bfloat16RoundsTiesToEven) {
  const std::vector<std::uint32_t> bits = {0x3f808000, 0x3f818000, 0x3f808001, 0xbf817fff,
                                           0x7f7f7fff, 0xff800000, 0x7fffffff, 0x00018000};
  std::vector<float> source(bits.size());
  std::memcpy(source.data(), bits.data(), sizeof(float) * bits.size());
  const PackedGemmMatrixBF16 b(kPlain, 1, 8, 1, source.data());
  const std::vector<Bfloat16> expected = {{0x3f80}, {0x3f82}, {0x3f81}, {0xbf81},
                                          {0x7f7f}, {0xff80}, {0x7fff}, {0x0002}};
  EXPECT_TRUE(same_bytes(b.pmat(), expected));
}

TEST_P(PackingFloats, HalfKeepsItsExtremesAndNan) {
  const float source[] = {std::nextafter(65520.0F, 0.0F), -65504, 0x1p-24F, std::nanf("")};
  const PackedGemmMatrixFP16 b(kPlain, 1, 4, 1, source);
  EXPECT_TRUE(same_bytes<fbgemm::float16>(b.pmat(), {0x7bff, 0xfbff, 0x0001, 0x7e00}));
}

TEST_P(PackingFloats, ARefusedWeightChangesNothing) {
  std::vector<float> source(3 * 37, 1);
  PackedGemmMatrixFP16 b(kPlain, 3, 37, 1, source.data());
  const std::vector<fbgemm::float16> before(b.pmat(), b.pmat() + b.matSize());
  for (int place = 0; place < 3 * 37; ++place) {
    for (const float bad : {65520.0F / 2, -1e30F, kInfinity}) {
      source.assign(3 * 37, std::nanf(""));
      source[place] = bad;
      const std::string name = "weight " + std::to_string(place) + " ";
      ASSERT_TRUE(
          refuses([&] { b.packFromSrc(kPlain, 2, source.data()); }, {name, "FP32", "BF16"}));
    }
  }
  EXPECT_TRUE(b.packed());
  EXPECT_TRUE(same_bytes(b.pmat(), before));
  const auto huge = std::bit_cast<float>(0x7f7f8000);
  EXPECT_TRUE(refuses([&] { return PackedGemmMatrixBF16(kPlain, 1, 1, 1, &huge); }, {"FP32"}));
  EXPECT_EQ(PackedGemmMatrixFP32(kPlain, 1, 1, 1, &kInfinity)(0, 0), kInfinity);
}

TEST_P(PackingFloats, AlphaMayNotMakeAFiniteWeightInfinite) {
  const float source[] = {kInfinity, 1, -3e38F};
  EXPECT_TRUE(
      refuses([&] { PackedGemmMatrixFP32(kPlain, 1, 3, 2, source); }, {"weight 2", "-6e+38"}));
  EXPECT_TRUE(refuses([&] { PackedGemmMatrixBF16(kPlain, 1, 3, -2, source); }, {"weight 2"}));
  EXPECT_EQ(PackedGemmMatrixFP32(kPlain, 1, 2, 2, source)(0, 0), kInfinity);
}

TEST(FloatWeights, OwnedStorageStartsAsZeros) {
  const PackedGemmMatrixFP16 b(5, 20, 4, 1, 16, 2, 2, 300);
  EXPECT_TRUE(b.packed());
  EXPECT_EQ(b.matSize(), 300);
  EXPECT_EQ(b.size(), 150U);
  EXPECT_EQ(b.data(), b.pmat());
  EXPECT_TRUE(same_bytes(b.pmat(), std::vector<fbgemm::float16>(300)));
}

TEST(FloatWeights, UsesTheCallersConverter) {
  struct Truncate {
    fbgemm::float16 operator()(float value) const { return fbgemm::cpu_float2half_rz(value); }
  };
  const float source[] = {1e9F, 0.99999F};
  const fbgemm::PackedGemmMatrixB<fbgemm::float16, Truncate> b(kTransposed, 2, 1, 2, source);
  EXPECT_EQ(b(0, 0), 0x7bff);
  EXPECT_EQ(b(1, 0), 0x3fff);
}

TEST(FloatWeights, IndexesPastFourGibibytes) {
  constexpr int kSide = 1 << 16;
  const GuardedBuffer<fbgemm::float16> storage(std::size_t{kSide} * kSide);
  const PackedGemmMatrixFP16 b(kSide, kSide, 512, 512, 32, kSide / 512, kSide / 32, storage.size(),
                               2, storage.data());
  EXPECT_EQ(&b(kSide - 1, kSide - 1), storage.end() - 1);
  EXPECT_EQ(b.element_count(), storage.size());
  EXPECT_TRUE(refuses([&] { b.matSize(); }, {"4294967296", "element_count"}));
}

TEST(FloatWeights, RefusesBadArguments) {
  float data[160] = {};
  const auto packing = [](auto... all) { return [=] { PackedGemmMatrixFP32 b(kPlain, all...); }; };
  EXPECT_TRUE(refuses(packing(-1, 2, 1.0F, data), {"nrow is -1"}));
  EXPECT_TRUE(refuses(packing(2, -1, 1.0F, data), {"ncol is -1"}));
  EXPECT_TRUE(refuses(packing(2, 2, 1.0F, nullptr), {"smat is null"}));
  EXPECT_TRUE(refuses(packing(2, 2, 1.0F, data, 0), {"brow is 0"}));
  EXPECT_TRUE(refuses(packing(INT32_MAX, INT32_MAX, 1.0F, data), {"no memory"}));

  const auto making = [](auto... all) { return [=] { PackedGemmMatrixFP32 b(5, 20, 4, all...); }; };
  EXPECT_NO_THROW(making(1, 16, 2, 2, 160U, 1, data)());
  EXPECT_TRUE(refuses(making(0, 16, 2, 2, 160U), {"last_brow is 0"}));
  EXPECT_TRUE(refuses(making(5, 16, 2, 2, 999U), {"last_brow is 5"}));
  EXPECT_TRUE(refuses(making(1, 8, 2, 3, 160U), {"bcol is 8"}));
  EXPECT_TRUE(refuses(making(1, 16, 1, 2, 160U), {"nbrow is 1"}));
  EXPECT_TRUE(refuses(making(1, 16, 2, 1, 160U), {"nbcol is 1"}));
  EXPECT_TRUE(refuses(making(1, 16, 2, 2, 159U, 1, data), {"size is 159"}));
  EXPECT_TRUE(refuses(making(1, 16, 2, 2, 160U, 0, data), {"kernel_ncol_blocks is 0"}));
  EXPECT_TRUE(refuses(making(1, 16, 2, 2, 160U, 1, nullptr), {"pmat is null"}));

  PackedGemmMatrixFP32 b(kPlain, 2, 3, 1, data);
  EXPECT_TRUE(refuses([&] { b(2, 0); }, {"r is 2"}));
  EXPECT_TRUE(refuses([&] { b(0, -1); }, {"c is -1"}));
  EXPECT_TRUE(refuses([&] { b.unpack(nullptr, kPlain); }, {"origin_buf is null"}));
  EXPECT_TRUE(refuses([&] { b.unpack(b.pmat(), kPlain); }, {"overlaps pmat"}));
  EXPECT_TRUE(refuses([&] { b.unpack(b.pmat() + 1, kPlain); }, {"overlaps pmat"}));
  EXPECT_TRUE(refuses([&] { b.unpackFromSrc(kPlain, nullptr); }, {"src_mat is null"}));
  EXPECT_TRUE(b.packed());
  b.unpackFromSrc(kPlain, b.pmat());
  EXPECT_TRUE(refuses([&] { b.unpack(data, kPlain); }, {"not packed"}));
  EXPECT_TRUE(refuses([&] { b.weights("cblas_gemm_compute"); }, {"cblas", "not packed"}));
}

}  // namespace
}  // namespace briskgemm::test
