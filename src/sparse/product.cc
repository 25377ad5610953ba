#include "sparse/product.h"

#include "kernel/target.h"
#include "os/scratch.h"

namespace briskgemm {

// A column's sum is the difference of two running totals, so no branch depends
// on a column's length.
void multiply_by_totals(const u8* a, i64 lda, const SparseColumns b, const SumBlock sums) {
  const int first = b.starts[0];
  const int entries = b.entries();
  const i16* rows = b.rows + first;
  const i8* values = b.values + first;
  const Scratch scratch((i64{entries} + 1) * 4);
  u32* totals = scratch.get<u32>();
  totals[0] = 0;
  for (int i = 0; i < sums.rows; ++i) {
    const u8* from = a + i * lda;
    u32 total = 0;
#pragma GCC unroll 4
    for (int e = 0; e < entries; ++e) {
      total += from[rows[e]] * values[e];
      totals[e + 1] = total;
    }
    u32* to = reinterpret_cast<u32*>(sums.data + i * sums.ld);
    u32 before = 0;
    for (int j = 0; j < b.count; ++j) {
      const u32 after = totals[b.starts[j + 1] - first];
      to[j] = (sums.accumulate ? to[j] : 0) + after - before;
      before = after;
    }
  }
}

void multiply_by_tiles(const u8* a, i64 lda, const SparseColumns& b, const SumBlock& sums) {
  const Target target = selected_target();
  const Scratch scratch(kSparseSumsBytes + i64{b.used_rows.size()} * kSparseTileRows);
  simd_ops<SparseOps>(target).multiply_tiles(a, lda, b, sums, simd_ops<TransposeOps>(target),
                                             scratch.get());
}

}  // namespace briskgemm
