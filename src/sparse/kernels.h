// The vector code behind sparse products.
#pragma once

#include "base/numbers.h"
#include "simd/transpose.h"

namespace briskgemm {

// The most rows or channels that int16 indices can name.
inline constexpr int kMaxSparseRows = 32768;

// The least and the greatest of some indices. If there are none, most < least.
struct IndexBounds {
  int least;
  int most;

  [[gnu::always_inline]] int size() const { return most < least ? 0 : most - least + 1; }
};

// Consecutive columns of a sparse matrix that has passed its checks.
struct SparseColumns {
  int count;
  const i32* starts;  // count + 1 positions in `rows` and `values`.
  const i16* rows;
  const i8* values;
  IndexBounds used_rows;

  [[gnu::always_inline]] int entries() const { return starts[count] - starts[0]; }
};

// The block that a product is added to, or overwrites.
struct SumBlock {
  i32* data;
  i64 ld;
  int rows;
  bool accumulate;
};

// The most rows of A that one tile holds, and the most columns of its sums.
inline constexpr int kSparseTileRows = 64;
inline constexpr int kSparseTileColumns = 32;
// A tile's sums, by column and again by row.
inline constexpr i64 kSparseSumsBytes = 2 * kSparseTileRows * kSparseTileColumns * 4;

struct SparseOps {
  // sums (+)= A x b. It transposes a tile of A's rows, so that one entry of b meets a vector of
  // them. Of each row it reads b.used_rows alone, which starts at `a`.
  // `scratch` is aligned, and holds kSparseSumsBytes plus kSparseTileRows for each used row of b.
  void (*multiply_tiles)(const u8* a, i64 lda, const SparseColumns& b, const SumBlock& sums,
                         const TransposeOps& transpose, u8* scratch);

  static const SparseOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
