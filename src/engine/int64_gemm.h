// The product of 64-bit integers, modulo 2^64. Nothing is packed beforehand and nothing follows the
// sums, so it needs no plan and no generated code.
#pragma once

#include "base/numbers.h"

namespace briskgemm {

// Element (i, j) is data[i * row_stride + j * column_stride].
struct Int64Operand {
  const u64* data;
  i64 row_stride;
  i64 column_stride;
};

struct Int64Gemm {
  i64 rows;
  i64 columns;
  i64 depth;  // At least 1.
  Int64Operand a;
  Int64Operand b;
  u64* c;
  i64 ldc;
  bool accumulate;
};

struct Int64GemmOps {
  // Half of a small L1 cache, for a panel of B.
  static constexpr i64 kScratchBytes = 16 << 10;

  void (*multiply)(const Int64Gemm& gemm, u64* scratch);

  static const Int64GemmOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
