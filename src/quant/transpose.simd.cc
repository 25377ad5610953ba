// Transposes tiles in registers. A matrix takes the widest tile that fits in it, and its last tiles
// overlap their neighbours, so there are no masks and no tail loops.
#include "quant/transpose.h"

#include "base/simd.h"
#include "quant/lanes.h"

namespace briskgemm {
namespace {

// Alternates runs of kRun elements from `a` and `b`, taken from one half of each span of kSpan.
template <int kRun, int kSpan, int kHalf, class V, int... kIndex>
V zip(V a, V b, std::integer_sequence<int, kIndex...> /*indices*/) {
  return __builtin_shufflevector(
      a, b,
      (kIndex / kSpan * kSpan + kHalf * kSpan / 2 + kIndex % kSpan / (2 * kRun) * kRun +
       kIndex % kRun + kIndex / kRun % 2 * sizeof...(kIndex))...);
}

// Treats one span from each of the vectors v[0], v[kStep], ... as the rows of a square of runs, and
// transposes every such square.
template <class T, int kRun, int kSpan, int kStep, class V>
[[gnu::always_inline]] inline void transpose_squares(V* v) {
  constexpr int kSide = kSpan / kRun;
  constexpr int kCount = sizeof(V) / sizeof(T);
  constexpr std::make_integer_sequence<int, kCount> kIndices;
#pragma GCC unroll 4
  for (int done = 1; done < kSide; done *= 2) {
    Vector<T, kCount> rows[kSide];
#pragma GCC unroll 16
    for (i64 i = 0; i < kSide; ++i) rows[i] = as<Vector<T, kCount>>(v[i * kStep]);
#pragma GCC unroll 8
    for (i64 i = 0; i < kSide / 2; ++i) {
      v[2 * i * kStep] = as<V>(zip<kRun, kSpan, 0>(rows[i], rows[i + kSide / 2], kIndices));
      v[(2 * i + 1) * kStep] = as<V>(zip<kRun, kSpan, 1>(rows[i], rows[i + kSide / 2], kIndices));
    }
  }
}

// One vector from kPieces equal loads.
template <class T, int kCount, int kPieces>
[[gnu::always_inline]] inline Vector<T, kCount> gather(const u8* from, i64 stride_bytes) {
  if constexpr (kPieces == 1) {
    return load<Vector<T, kCount>>(from);
  } else {
    return join(
        gather<T, kCount / 2, kPieces / 2>(from, stride_bytes),
        gather<T, kCount / 2, kPieces / 2>(from + kPieces / 2 * stride_bytes, stride_bytes));
  }
}

// Each column of the tile becomes one vector of kRows elements.
template <class T, int kRows, int kColumns>
[[gnu::always_inline]] inline void transpose_tile(const u8* from, i64 from_stride, u8* to,
                                                  i64 to_stride) {
  // Shuffles are cheapest inside 16 bytes, so transpose there first, then move whole 16 bytes.
  constexpr int kInner = kColumns * sizeof(T) < 16 ? kColumns : 16 / sizeof(T);
  Vector<T, kRows> v[kColumns];
#pragma GCC unroll 16
  for (int i = 0; i < kColumns; ++i, from += from_stride) {
    v[i] = gather<T, kRows, kRows / kColumns>(from, kColumns * from_stride);
  }
#pragma GCC unroll 4
  for (int i = 0; i < kColumns; i += kInner) transpose_squares<T, 1, kInner, 1>(v + i);
  if constexpr (kColumns > kInner) {
#pragma GCC unroll 8
    for (int i = 0; i < kInner; ++i) {
      transpose_squares<u64, 2, 2 * kColumns / kInner, kInner>(v + i);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kColumns; ++i, to += to_stride) store(to, v[i]);
}

template <class T>
void transpose_thin(i64 rows, i64 columns, const u8* from, i64 from_stride, u8* to, i64 to_stride) {
  const auto copy = [](i64 count, const u8* in, i64 in_step, u8* out, i64 out_step) {
#pragma GCC unroll 4
    for (i64 i = 0; i < count; ++i) store(out + i * out_step, load<T>(in + i * in_step));
  };
  constexpr i64 kSize = sizeof(T);
  if (rows < columns) {
    for (i64 i = 0; i < rows; ++i) {
      copy(columns, from + i * from_stride, kSize, to + i * kSize, to_stride);
    }
  } else {
    for (i64 j = 0; j < columns; ++j) {
      copy(rows, from + j * kSize, from_stride, to + j * to_stride, kSize);
    }
  }
}

template <class T, int kRows>
[[gnu::noinline]] void transpose_tiles(i64 rows, i64 columns, const u8* from, i64 from_stride,
                                       u8* to, i64 to_stride) {
  constexpr int kColumns = kRows < 16 ? kRows : 16;
  constexpr i64 kSize = sizeof(T);
  // A band of rows fills whole cache lines of `to`, and is few enough streams to be prefetched.
  constexpr i64 kBand = 128 / kSize;
  for (i64 band = 0; band < rows; band += kBand) {
    const i64 band_end = lesser(band + kBand, rows);
    for (i64 column = 0; column < columns; column += kColumns) {
      const i64 j = lesser(column, columns - kColumns);
      for (i64 row = band; row < band_end; row += kRows) {
        const i64 i = lesser(row, rows - kRows);
        transpose_tile<T, kRows, kColumns>(from + i * from_stride + j * kSize, from_stride,
                                           to + j * to_stride + i * kSize, to_stride);
      }
    }
  }
}

template <class T, int kRows = kVectorBytes / sizeof(T)>
void transpose(i64 rows, i64 columns, const void* from, i64 from_stride, void* to, i64 to_stride) {
  const auto* in = static_cast<const u8*>(from);
  auto* out = static_cast<u8*>(to);
  if constexpr (kRows < 4) {
    transpose_thin<T>(rows, columns, in, from_stride, out, to_stride);
  } else if (rows >= kRows && columns >= lesser(kRows, 16)) {
    transpose_tiles<T, kRows>(rows, columns, in, from_stride, out, to_stride);
  } else {
    transpose<T, kRows / 2>(rows, columns, from, from_stride, to, to_stride);
  }
}

}  // namespace

const TransposeOps TransposeOps::BRISKGEMM_SIMD = {transpose<u8>, transpose<u16>, transpose<u32>};

}  // namespace briskgemm
