// Transposes tiles in registers. A matrix takes the widest tile that fits in it, and its last tiles
// overlap their neighbours, so there are no tail loops.
#include "simd/transpose.h"

#include "simd/lanes.h"
#include "simd/shuffle.h"
#include "simd/vector.h"

namespace briskgemm {
namespace {

constexpr i64 kLine = 64;
// Elements of each plane that by_planes() moves at once.
constexpr i64 kPlaneRun = 16;
// From this size on, the source and the result together outgrow a typical L3.
[[maybe_unused]] constexpr i64 kStreamingBytes = 16 << 20;

// Treats one span from each of the vectors v[0], v[kStep], ... as the rows of a square of runs, and
// transposes every such square.
template <class T, int kRun, int kSpan, int kStep, class V>
[[gnu::always_inline]] inline void transpose_squares(V* v) {
  constexpr int kSide = kSpan / kRun;
#pragma GCC unroll 4
  for (int done = 1; done < kSide; done *= 2) {
    V rows[kSide];
#pragma GCC unroll 16
    for (i64 i = 0; i < kSide; ++i) rows[i] = v[i * kStep];
#pragma GCC unroll 8
    for (i64 i = 0; i < kSide / 2; ++i) {
      v[2 * i * kStep] = unpack<T, 0, kSpan, kRun>(rows[i], rows[i + kSide / 2]);
      v[(2 * i + 1) * kStep] = unpack<T, 1, kSpan, kRun>(rows[i], rows[i + kSide / 2]);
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

// Turns kColumns vectors, each of kRows / kColumns rows side by side, into one for each column.
template <class T, int kColumns, class V>
[[gnu::always_inline]] inline void transpose_vectors(V* v) {
  // Shuffles are cheapest inside 16 bytes, so transpose there first, then move whole 16 bytes.
  constexpr int kInner = kColumns * sizeof(T) < 16 ? kColumns : 16 / sizeof(T);
#pragma GCC unroll 4
  for (int i = 0; i < kColumns; i += kInner) transpose_squares<T, 1, kInner, 1>(v + i);
  if constexpr (kColumns > kInner) {
#pragma GCC unroll 8
    for (int i = 0; i < kInner; ++i) {
      transpose_squares<u64, 2, 2 * kColumns / kInner, kInner>(v + i);
    }
  }
}

// A vector of more than 16 elements is loaded from several rows, so a tile fits in the registers.
template <class T, int kRows>
constexpr int kTileColumns = kRows < 16 ? kRows : 16;

template <class T, int kRows, int kColumns>
[[gnu::always_inline]] inline void transpose_tile(const u8* from, i64 from_stride, u8* to,
                                                  i64 to_stride) {
  Vector<T, kRows> v[kColumns];
#pragma GCC unroll 16
  for (int i = 0; i < kColumns; ++i, from += from_stride) {
    v[i] = gather<T, kRows, kRows / kColumns>(from, kColumns * from_stride);
  }
  transpose_vectors<T, kColumns>(v);
#pragma GCC unroll 16
  for (int i = 0; i < kColumns; ++i, to += to_stride) store(to, v[i]);
}

// Each by_*() suits some shapes, and transpose() chooses among them.

#ifdef __AVX512F__
// From 9 to 16 rows and columns, where masks make partial vectors cheap.
template <class T>
[[gnu::noinline]] void by_one_square(i64 rows, i64 columns, const u8* from, i64 from_stride, u8* to,
                                     i64 to_stride) {
  // `& 15` changes nothing, but shows the compiler that the masks need no range check.
  const i64 from_bytes = ((columns - 1) & 15) * sizeof(T) + sizeof(T);
  const i64 to_bytes = ((rows - 1) & 15) * sizeof(T) + sizeof(T);
  Vector<T, 16> v[16];
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i) {
    v[i] = load_first<Vector<T, 16>>(from, from_bytes);
    if (i < 8 || i + 1 < rows) from += from_stride;
  }
  transpose_vectors<T, 16>(v);
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i) {
    if (i <= 8 || i < columns) store_first(to + i * to_stride, v[i], to_bytes);
  }
}

#else
// From 9 to 16 rows and columns: a tile in each corner.
template <class T>
[[gnu::noinline]] void by_one_square(i64 rows, i64 columns, const u8* from, i64 from_stride, u8* to,
                                     i64 to_stride) {
#pragma GCC unroll 4
  for (i64 corner = 0; corner < 4; ++corner) {
    const i64 i = corner % 2 * (rows - 8), j = corner / 2 * (columns - 8);
    transpose_tile<T, 8, 8>(from + i * from_stride + j * sizeof(T), from_stride,
                            to + j * to_stride + i * sizeof(T), to_stride);
  }
}
#endif

template <class T>
[[gnu::noinline]] void by_elements(i64 rows, i64 columns, const u8* from, i64 from_stride, u8* to,
                                   i64 to_stride) {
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

// Every third lane of three vectors, from lane kFirst on.
template <int kFirst, class V>
V every_third(V low, V middle, V high) {
  constexpr int kCount = kCountOf<V>;
  const V front = shuffle(low, middle, [](int i) { return (kFirst + 3 * i) % (2 * kCount); });
  return shuffle(front, high, [](int i) {
    const int lane = kFirst + 3 * i;
    return lane < 2 * kCount ? i : lane - kCount;
  });
}

// One run of by_planes(), for the one pattern that g++ vectorizes with too many shuffles.
template <class T>
void split_in_three(const u8* from, u8* to, i64 plane_stride) {
  constexpr int kCount =
      kPlaneRun * sizeof(T) < kVectorBytes ? kPlaneRun : kVectorBytes / sizeof(T);
  using V = Vector<T, kCount>;
  for (i64 done = 0; done < kPlaneRun; done += kCount, from += 3 * sizeof(V), to += sizeof(V)) {
    const V low = load<V>(from);
    const V middle = load<V>(from + sizeof(V));
    const V high = load<V>(from + 2 * sizeof(V));
    store(to, every_third<0>(low, middle, high));
    store(to + plane_stride, every_third<1>(low, middle, high));
    store(to + 2 * plane_stride, every_third<2>(low, middle, high));
  }
}

// Between kWays planes of at least kPlaneRun elements and their dense interleaving, as with the
// channels of an image. Compilers know these patterns, and vectorize the loop of fixed length.
template <class T, bool kInterleave, int kWays = 4>
void by_planes(i64 ways, i64 length, const u8* __restrict from, u8* __restrict to,
               i64 plane_stride) {
  constexpr i64 kSize = sizeof(T);
  if (ways != kWays) {
    if constexpr (kWays > 1) {
      by_planes<T, kInterleave, kWays - 1>(ways, length, from, to, plane_stride);
    }
    return;
  }
  for (i64 next = 0; next < length; next += kPlaneRun) {
    const i64 first = lesser(next, length - kPlaneRun);
    if constexpr (kWays == 3 && !kInterleave && kVectorBytes >= 32) {
      split_in_three<T>(from + first * 3 * kSize, to + first * kSize, plane_stride);
      continue;
    }
#ifndef __clang__
#pragma GCC ivdep
#pragma GCC unroll 1
#endif
    for (i64 i = 0; i < kPlaneRun; ++i) {
      for (i64 way = 0; way < kWays; ++way) {
        const i64 planar = way * plane_stride + (first + i) * kSize;
        const i64 mixed = ((first + i) * kWays + way) * kSize;
        store(to + (kInterleave ? mixed : planar), load<T>(from + (kInterleave ? planar : mixed)));
      }
    }
  }
}

// Goes down strips a cache line wide, so that `to` is written in few streams.
template <class T, int kRows>
[[gnu::noinline]] void by_tiles(i64 rows, i64 columns, const u8* from, i64 from_stride, u8* to,
                                i64 to_stride) {
  constexpr int kColumns = kTileColumns<T, kRows>;
  constexpr i64 kSize = sizeof(T), kStrip = kLine / kSize;
  for (i64 strip = 0; strip < columns; strip += kStrip) {
    const i64 strip_end = lesser(strip + kStrip, columns);
    for (i64 row = 0; row < rows; row += kRows) {
      const i64 i = lesser(row, rows - kRows);
      for (i64 column = strip; column < strip_end; column += kColumns) {
        const i64 j = lesser(column, columns - kColumns);
        transpose_tile<T, kRows, kColumns>(from + i * from_stride + j * kSize, from_stride,
                                           to + j * to_stride + i * kSize, to_stride);
      }
    }
  }
}

template <class T, int kRows = kVectorBytes / sizeof(T)>
void by_widest_tiles(i64 rows, i64 columns, const u8* from, i64 from_stride, u8* to,
                     i64 to_stride) {
  if constexpr (kRows < 4) {
    by_elements<T>(rows, columns, from, from_stride, to, to_stride);
  } else if (rows >= kRows && columns >= kTileColumns<T, kRows>) {
    by_tiles<T, kRows>(rows, columns, from, from_stride, to, to_stride);
  } else {
    by_widest_tiles<T, kRows / 2>(rows, columns, from, from_stride, to, to_stride);
  }
}

#ifdef __AVX2__
// Writes an aligned cache line without reading it first.
void stream_line(u8* to, const u8* from) {
  auto* halves = reinterpret_cast<__m256i*>(to);
  _mm256_stream_si256(halves, load<__m256i>(from));
  _mm256_stream_si256(halves + 1, load<__m256i>(from + kLine / 2));
}

// For results too large for any cache. Blocks pass through a buffer, and overlap by a line's worth
// of rows, since each row of `to` has its own alignment.
template <class T>
[[gnu::noinline]] void by_streaming(i64 rows, i64 columns, const u8* from, i64 from_stride, u8* to,
                                    i64 to_stride) {
  constexpr i64 kSize = sizeof(T), kOverlap = kLine / kSize;
  // The fastest of the blocks and tiles that were tried on Zen 5, with AVX-512 too.
  constexpr i64 kBand = 4 * kOverlap, kStrip = kSize == 4 ? 32 : 64;
  constexpr i64 kPitch = kBand * kSize + kLine;
  constexpr int kRows = 32 / kSize, kColumns = kTileColumns<T, kRows>;
  alignas(kLine) u8 buffer[kStrip * kPitch];
  for (i64 band = 0; band + kOverlap < rows; band += kBand) {
    const i64 height = lesser(kBand + kOverlap, rows - band), bytes = height * kSize;
    for (i64 strip = 0; strip < columns; strip += kStrip) {
      const i64 j = lesser(strip, columns - kStrip);
      for (i64 row = 0; row < height; row += kRows) {
        const i64 i = lesser<i64>(row, height - kRows);
        for (i64 k = 0; k < kStrip; k += kColumns) {
          const u8* tile = from + (band + i) * from_stride + (j + k) * kSize;
          transpose_tile<T, kRows, kColumns>(tile, from_stride, buffer + k * kPitch + i * kSize,
                                             kPitch);
          if (k % kOverlap != 0) continue;  // One prefetch serves a whole line.
          for (i64 r = 0; r < kRows; ++r) {
            __builtin_prefetch(tile + r * from_stride + kStrip * kSize + kLine - 1, 0, 2);
          }
        }
      }
      for (i64 k = 0; k < kStrip; ++k) {
        const u8* in = buffer + k * kPitch;
        u8* out = to + (j + k) * to_stride + band * kSize;
        i64 done = static_cast<i64>(-reinterpret_cast<std::uintptr_t>(out) % kLine);
        if (band == 0) copy_few(out, in, done);
        const i64 lines_end = lesser(kBand * kSize, bytes - kLine + 1);
        for (; done < lines_end; done += kLine) stream_line(out + done, in + done);
        if (band + height == rows) copy_few(out + done, in + done, bytes - done);
      }
    }
  }
  _mm_sfence();
}
#endif

template <class T>
void transpose(i64 rows, i64 columns, const void* source, i64 from_stride, void* result,
               i64 to_stride) {
  const auto* from = static_cast<const u8*>(source);
  auto* to = static_cast<u8*>(result);
  constexpr i64 kSize = sizeof(T);
  if constexpr (kVectorBytes >= 32) {
    if (lesser(rows, columns) > 8 && greater(rows, columns) <= 16) {
      return by_one_square<T>(rows, columns, from, from_stride, to, to_stride);
    }
  }
  if (rows <= 4 && columns >= kPlaneRun && to_stride == rows * kSize) {
    return by_planes<T, true>(rows, columns, from, to, from_stride);
  }
  if (columns <= 4 && rows >= kPlaneRun && from_stride == columns * kSize) {
    return by_planes<T, false>(columns, rows, from, to, to_stride);
  }
#ifdef __AVX2__
  if (rows * columns * kSize >= kStreamingBytes && rows > 4 * kLine && columns >= kLine) {
    return by_streaming<T>(rows, columns, from, from_stride, to, to_stride);
  }
#endif
  by_widest_tiles<T>(rows, columns, from, from_stride, to, to_stride);
}

}  // namespace

const TransposeOps TransposeOps::BRISKGEMM_SIMD = {transpose<u8>, transpose<u16>, transpose<u32>};

}  // namespace briskgemm
