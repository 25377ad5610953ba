#include "sparse/kernels.h"

#include "simd/shuffle.h"

namespace briskgemm {
namespace {

constexpr int kTileColumns = kSparseTileColumns;

// The two signed bytes of `pair` as words, in every 32-bit lane.
template <class Words>
Words spread(u16 pair) {
  const auto to_high_byte = as<Words>(Vector<u32, sizeof(Words) / 4>{} + 0x00010100);
  return as<Words>(as<Vector<i16, sizeof(Words) / 2>>((Words{} + pair) * to_high_byte) >> 8);
}

// The sums of one column over kRows rows of A. add() takes two entries: x and y are their columns
// of A. It widens before it multiplies, so nothing saturates. The rows come out shuffled, which
// costs nothing to undo when they are written to C one by one.
template <int kBytes, int kParts>
struct ByteSums {
  static constexpr int kRows = kBytes * kParts;
  using Words = Vector<u16, kBytes / 2>;
  Vector<i32, kBytes / 4> sums[4 * kParts] = {};

  void add(const u8* x, const u8* y, Words weights) {
    for (int p = 0; p < kParts; ++p, x += kBytes, y += kBytes) {
      const Words low = unpack<u16, 0>(load<Words>(x), load<Words>(y));
      const Words high = unpack<u16, 1>(load<Words>(x), load<Words>(y));
      sums[4 * p] += add_pair_products<Words>(low & 0xff, weights);
      sums[4 * p + 1] += add_pair_products<Words>(low >> 8, weights);
      sums[4 * p + 2] += add_pair_products<Words>(high & 0xff, weights);
      sums[4 * p + 3] += add_pair_products<Words>(high >> 8, weights);
    }
  }

  static int place_of(unsigned row) {
    const unsigned vector = row / kBytes * 4 + row % 16 / 8 * 2 + row % 2;
    return vector * (kBytes / 4) + row % kBytes / 16 * 4 + row % 8 / 2;
  }
};

// The same for 16 rows, which fill 32 bytes if they are widened as they are loaded.
template <int kBytes>
struct WidenedSums {
  static constexpr int kRows = 16;
  using Words = Vector<u16, kBytes / 2>;
  Vector<i32, kBytes / 4> sums[2] = {};

  void add(const u8* x, const u8* y, Words weights) {
    const auto first = widen_bytes<Words>(x);
    const auto second = widen_bytes<Words>(y);
    sums[0] += add_pair_products(unpack<u16, 0>(first, second), weights);
    sums[1] += add_pair_products(unpack<u16, 1>(first, second), weights);
  }

  static int place_of(unsigned row) { return row % 8 / 4 * 8 + row / 8 * 4 + row % 4; }
};

// Tiles of three heights. With narrow vectors, more than 32 rows would not fit the registers.
constexpr bool kWide = kVectorBytes >= 32;
using ShortSums = std::conditional_t<kWide, WidenedSums<32>, ByteSums<16, 1>>;
using MiddleSums = std::conditional_t<kWide, ByteSums<32, 1>, ByteSums<16, 2>>;
using TallSums =
    std::conditional_t<kWide, ByteSums<kVectorBytes, kSparseTileRows / kVectorBytes>, MiddleSums>;

template <class Sums>
[[gnu::always_inline]] inline void multiply_column(const u8* tile, const SparseColumns& b,
                                                   int column, i32* to) {
  Sums sums;
  const i64 origin = i64{b.used_rows.least} * Sums::kRows;
  const auto add = [&](i64 first, i64 second, u16 weights) {
    sums.add(tile + (i64{b.rows[first]} * Sums::kRows - origin),
             tile + (i64{b.rows[second]} * Sums::kRows - origin),
             spread<typename Sums::Words>(weights));
  };
  i64 e = b.starts[column];
  const i64 end = b.starts[column + 1];
  if (e < end) {
    // If the count is odd, the first entry pairs with itself at weight 0. This is arithmetic,
    // because a branch on the count could not be predicted.
    const int is_even = static_cast<int>(~(end - e) & 1);
    const auto first_weight = static_cast<u8>(b.values[e]);
    const auto second_weight = static_cast<u8>(b.values[e + is_even] * is_even);
    add(e, e + is_even, first_weight | second_weight << 8);
    for (e += 1 + is_even; e < end; e += 2) add(e, e + 1, load<u16>(b.values + e));
  }
#pragma GCC unroll 8
  for (const auto& vector : sums.sums) {
    store(to, vector);
    to += sizeof vector / 4;
  }
}

// to[j] (+)= from[j], wrapping. Wider vectors are slower here: C's rows often lie a multiple of
// 4 KiB apart and off the cache lines, and then each load waits for the store to the row before.
template <int kCount = (kLanes < 8 ? kLanes : 8)>
[[gnu::always_inline]] inline void deliver(const i32* from, i32* to, int count, bool accumulate) {
  using Wrapping = Vector<u32, kCount>;
  for (; count >= kCount; count -= kCount, from += kCount, to += kCount) {
    store(to, load<Wrapping>(from) + (accumulate ? load<Wrapping>(to) : Wrapping{}));
  }
  if constexpr (kCount > 1) {
    if (count > 0) deliver<kCount / 2>(from, to, count, accumulate);
  }
}

// Lanes past the last row or column hold leftovers, which never reach C.
template <class Sums>
void multiply_tile(const u8* a, i64 lda, const SparseColumns b, const SumBlock c,
                   const TransposeOps& transpose, u8* scratch) {
  auto* by_column = reinterpret_cast<i32(*)[Sums::kRows]>(scratch);
  auto* by_row = reinterpret_cast<i32(*)[kTileColumns]>(scratch + kSparseSumsBytes / 2);
  u8* tile = scratch + kSparseSumsBytes;
  transpose.bytes(c.rows, b.used_rows.size(), a, lda, tile, Sums::kRows);
  for (i64 first = 0; first < b.count; first += kTileColumns) {
    const int columns = static_cast<int>(lesser<i64>(kTileColumns, b.count - first));
    for (int j = 0; j < columns; ++j) multiply_column<Sums>(tile, b, first + j, by_column[j]);
    transpose.dwords(round_up(columns, kLanes), Sums::kRows, by_column, sizeof by_column[0], by_row,
                     sizeof by_row[0]);
    for (int i = 0; i < c.rows; ++i) {
      i32* to = c.data + i * c.ld + first;
      // The hardware doesn't follow this many rows at once.
      if (first + 2 * kTileColumns <= b.count) {
        __builtin_prefetch(to + kTileColumns + 15, 1, 2);
        __builtin_prefetch(to + kTileColumns + 31, 1, 2);
      }
      deliver(by_row[Sums::place_of(i)], to, columns, c.accumulate);
    }
  }
}

void multiply(const u8* a, i64 lda, const SparseColumns& b, const SumBlock& c,
              const TransposeOps& transpose, u8* scratch) {
  for (i64 i = 0; i < c.rows; i += TallSums::kRows) {
    const int rows = static_cast<int>(lesser<i64>(TallSums::kRows, c.rows - i));
    auto tile = multiply_tile<TallSums>;
    if (rows <= MiddleSums::kRows) tile = multiply_tile<MiddleSums>;
    if (rows <= ShortSums::kRows) tile = multiply_tile<ShortSums>;
    tile(a + i * lda, lda, b, {c.data + i * c.ld, c.ld, rows, c.accumulate}, transpose, scratch);
  }
}

}  // namespace

const SparseOps SparseOps::BRISKGEMM_SIMD = {multiply};

}  // namespace briskgemm
