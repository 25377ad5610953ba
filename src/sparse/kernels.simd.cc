#include "sparse/kernels.h"

#include "simd/vector.h"

namespace briskgemm {
namespace {

constexpr int kTileColumns = 32;

// In each 16 bytes, the low or the high four words of x and y in turns.
template <int kHalf, class Words>
Words interleave(Words x, Words y) {
  return [&]<std::size_t... kLane>(std::index_sequence<kLane...>)->Words {
    return __builtin_shufflevector(
        x, y, (kLane % 2 * sizeof...(kLane) + kLane / 8 * 8 + kHalf * 4 + kLane % 8 / 2)...);
  }
  (std::make_index_sequence<sizeof x / 2>{});
}

// x[2l] * w[2l] + x[2l + 1] * w[2l + 1] in each 32-bit lane l, for bytes x and signed weights w.
template <class Words, class Sums = Vector<i32, sizeof(Words) / 4>>
Sums multiply_pairs(Words x, Words w) {
#ifdef __x86_64__
  if constexpr (sizeof x == 16) return as<Sums>(_mm_madd_epi16(as<__m128i>(x), as<__m128i>(w)));
#endif
#ifdef __AVX2__
  if constexpr (sizeof x == 32) return as<Sums>(_mm256_madd_epi16(as<__m256i>(x), as<__m256i>(w)));
#endif
#ifdef __AVX512F__
  if constexpr (sizeof x == 64) return as<Sums>(_mm512_madd_epi16(as<__m512i>(x), as<__m512i>(w)));
#endif
  const auto products = as<Vector<u32, sizeof x / 4>>(x * w);  // Each fits a signed word.
  return (as<Sums>(products << 16) >> 16) + (as<Sums>(products) >> 16);
}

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
      const Words low = interleave<0>(load<Words>(x), load<Words>(y));
      const Words high = interleave<1>(load<Words>(x), load<Words>(y));
      sums[4 * p] += multiply_pairs<Words>(low & 0xff, weights);
      sums[4 * p + 1] += multiply_pairs<Words>(low >> 8, weights);
      sums[4 * p + 2] += multiply_pairs<Words>(high & 0xff, weights);
      sums[4 * p + 3] += multiply_pairs<Words>(high >> 8, weights);
    }
  }

  static int place_of(unsigned row) {
    const unsigned vector = row / kBytes * 4 + row % 16 / 8 * 2 + row % 2;
    return vector * (kBytes / 4) + row % kBytes / 16 * 4 + row % 8 / 2;
  }
};

#ifdef __AVX2__
// The same for 16 rows, which fill a vector if they are widened as they are loaded.
struct ShortSums {
  static constexpr int kRows = 16;
  using Words = Vector<u16, 16>;
  Vector<i32, 8> sums[2] = {};

  void add(const u8* x, const u8* y, Words weights) {
    const auto widen = [](const u8* at) {
      return as<Words>(_mm256_cvtepu8_epi16(load<__m128i>(at)));
    };
    sums[0] += multiply_pairs(interleave<0>(widen(x), widen(y)), weights);
    sums[1] += multiply_pairs(interleave<1>(widen(x), widen(y)), weights);
  }

  static int place_of(unsigned row) { return row % 8 / 4 * 8 + row / 8 * 4 + row % 4; }
};
using MiddleSums = ByteSums<32, 1>;
using TallSums = ByteSums<kVectorBytes, kSparseTileRows / kVectorBytes>;
#else
using ShortSums = ByteSums<16, 1>;
using MiddleSums = ByteSums<16, 2>;
using TallSums = MiddleSums;  // More would not fit the registers.
#endif

template <class Sums>
void multiply_column(const u8* tile, const SparseColumns& b, int column, i32* to) {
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
    // An odd entry out pairs with itself at weight 0; a branch here would be a coin toss.
    const int even = static_cast<int>(~(end - e) & 1);
    add(e, e + even,
        static_cast<u8>(b.values[e]) | static_cast<u8>(b.values[e + even] * even) << 8);
    for (e += 1 + even; e < end; e += 2) add(e, e + 1, load<u16>(b.values + e));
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
                   const TransposeOps& transpose, u8* tile) {
  alignas(64) i32 by_column[kTileColumns][Sums::kRows];
  alignas(64) i32 by_row[Sums::kRows][kTileColumns];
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
