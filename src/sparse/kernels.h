// The vector code behind sparse products.
#pragma once

#include "base/numbers.h"
#include "simd/transpose.h"

namespace briskgemm {

// Both ends are included, so an empty range has most < least.
struct Range {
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
  Range used_rows;

  [[gnu::always_inline]] int entries() const { return starts[count] - starts[0]; }
};

// The block that a product is added to, or overwrites.
struct SumBlock {
  i32* data;
  i64 ld;
  int rows;
  bool accumulate;
};

// The most rows of A that one tile holds.
inline constexpr int kSparseTileRows = 64;

struct SparseOps {
  // sums (+)= A x b. It transposes a tile of A's rows, so that one entry of b meets a vector of
  // them. Of each row it reads b.used_rows alone, which starts at `a`.
  // `scratch` holds kSparseTileRows bytes for each used row of b.
  void (*multiply_tiles)(const u8* a, i64 lda, const SparseColumns& b, const SumBlock& sums,
                         const TransposeOps& transpose, u8* scratch);

  static const SparseOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
