#include "engine/int64_gemm.h"

#include "simd/vector.h"

namespace briskgemm {
namespace {

// 16-byte vectors have no 64-bit multiplication that beats the scalar one.
constexpr int kWidth = kVectorBytes > 16 ? kVectorBytes / 8 : 1;
using Numbers = Vector<u64, kWidth>;

constexpr int kTileRows = 4;
constexpr int kPanelVectors = kVectorBytes == 64 ? 4 : 2;

// Multiplies kRows rows from `row` on by a panel of kVectors vectors in each of its rows.
template <int kRows, int kVectors>
void multiply_tile(const Int64Gemm& part, i64 row, const u64* panel) {
  Numbers sums[kRows][kVectors] = {};
  const u64* a = part.a.data + row * part.a.row_stride;
  for (i64 k = 0; k < part.depth; ++k) {
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      const u64 factor = a[i * part.a.row_stride + k * part.a.column_stride];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        sums[i][v] += load<Numbers>(panel + (k * kVectors + v) * kWidth) * factor;
      }
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const i64 bytes = lesser<i64>(kWidth, part.columns - v * kWidth) * 8;
      if (bytes <= 0) break;
      u64* c = part.c + (row + i) * part.ldc + v * kWidth;
      if (part.accumulate) sums[i][v] += load_first<Numbers>(c, bytes);
      store_first(c, sums[i][v], bytes);
    }
  }
}

// `whole` has at most a panel's columns. Takes the narrowest panel that holds them.
template <int kVectors = kPanelVectors>
void multiply_columns(const Int64Gemm& whole, u64* panel) {
  constexpr i64 kColumns = i64{kVectors} * kWidth;
  if constexpr (kVectors > 1) {
    if (whole.columns <= kColumns / 2) return multiply_columns<kVectors / 2>(whole, panel);
  }
  constexpr i64 kPanelDepth = Int64GemmOps::kScratchBytes / 8 / kColumns;
  for (i64 first = 0; first < whole.depth; first += kPanelDepth) {
    Int64Gemm part = whole;
    part.depth = lesser(kPanelDepth, whole.depth - first);
    part.a.data += first * whole.a.column_stride;
    part.accumulate = whole.accumulate || first > 0;
    for (i64 k = 0; k < part.depth; ++k) {
      const u64* from = whole.b.data + (first + k) * whole.b.row_stride;
      u64* to = panel + k * kColumns;
      if (part.columns == kColumns && part.b.column_stride == 1) {
        for (i64 j = 0; j < kColumns; j += kWidth) store(to + j, load<Numbers>(from + j));
      } else {
        // The other columns hold leftovers, which never reach C.
        for (i64 j = 0; j < part.columns; ++j) to[j] = from[j * part.b.column_stride];
      }
    }
    i64 row = 0;
    for (; row + kTileRows <= part.rows; row += kTileRows) {
      multiply_tile<kTileRows, kVectors>(part, row, panel);
    }
    for (; row < part.rows; ++row) multiply_tile<1, kVectors>(part, row, panel);
  }
}

void multiply_all(const Int64Gemm& gemm, u64* scratch) {
  constexpr i64 kPanelColumns = i64{kPanelVectors} * kWidth;
  for (i64 first = 0; first < gemm.columns; first += kPanelColumns) {
    Int64Gemm part = gemm;
    part.columns = lesser(kPanelColumns, gemm.columns - first);
    part.b.data += first * gemm.b.column_stride;
    part.c += first;
    multiply_columns(part, scratch);
  }
}

}  // namespace

const Int64GemmOps Int64GemmOps::BRISKGEMM_SIMD = {multiply_all};

}  // namespace briskgemm
