// Products in which the left operand is sparse. All that is given here has passed its checks.
#pragma once

#include "base/numbers.h"
#include "base/partition.h"
#include "briskgemm/detail/sparse_weights.h"
#include "simd/byte_dot.h"
#include "sparse/kernels.h"

namespace briskgemm {

using detail::BlockSparseWeights;
using detail::kSparseBlockColumns;
using detail::kSparseTileDepth;

inline i64 depth_tiles(const BlockSparseWeights& a) { return ceil_div(a.depth, kSparseTileDepth); }

// The blocks that the columns of `tile` make room for in each row.
inline int places_in_tile(const BlockSparseWeights& a, i64 tile) {
  const i64 left = a.depth - tile * kSparseTileDepth;
  return static_cast<int>(
      ceil_div(left < kSparseTileDepth ? left : kSparseTileDepth, kSparseBlockColumns));
}

struct RowsAndColumns {
  Range rows;
  Range columns;
};

// One thread id's part of a product with `columns` columns. Parts hold about as many blocks each.
RowsAndColumns sparse_share(const BlockSparseWeights& a, i64 columns, int thread_id,
                            int num_threads);

// Computes `share` of sums (+)= a x b. `sums` is the origin of the whole matrix.
void multiply_block_sparse(const BlockSparseWeights& a, const u8* b, i64 ldb,
                           const RowsAndColumns& share, i32* sums, i64 ldc, bool accumulate);

// Rows of one tile of block-sparse weights, and a strip of the right operand's columns. For each
// four rows, the strip holds a step of `step_columns` x 4 bytes, as a panel of packed weights does.
struct BlockStrip {
  const int* starts;  // sums.rows + 1 positions in `places`.
  const int* places;
  const i8* values;
  const u8* steps;
  int step_columns;  // A power of two up to SparseWeightOps::strip_columns, but not 2.
  int columns;       // Those that are in use.
  SumBlock sums;
};

// c (+)= a x b, for the rows of a CSR matrix.
struct SparseFloatProduct {
  i64 rows;
  i64 columns;
  i64 depth;  // The rows of b that may be read.
  const int* starts;
  const int* indices;
  const float* values;
  const float* b;
  i64 ldb;
  float* c;
  i64 ldc;
  bool accumulate;
};

void multiply_sparse_floats(const SparseFloatProduct& product);

inline constexpr i64 kMostFloatStripColumns = 128;

struct SparseWeightOps {
  // The most columns of a BlockStrip.
  int strip_columns;
  void (*multiply_strip)(const BlockStrip& strip, ByteDot dot);
  // Copies each strip of b to `scratch` first, unless that is null.
  void (*multiply_floats)(const SparseFloatProduct& product, float* scratch);

  // For the checks. The greatest of `count` numbers read as unsigned, or 0.
  u32 (*greatest)(const int* numbers, i64 count);
  u32 (*largest_magnitude)(const i32* numbers, i64 count);
  // Whether count + 1 positions start from 0 or more, and never descend.
  bool (*ascend)(const int* positions, i64 count);

  static const SparseWeightOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
