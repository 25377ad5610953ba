#include "fbgemm/sparse_checks.h"

namespace briskgemm {

void check_sparse_conv(const char* where, const detail::ConvShape& shape) {
  if (shape.transposed) fail(where, ": a transposed convolution can't have sparse weights");
  check_between(where, "the input channel count IC", shape.in_channels, 0, kMaxSparseRows);
  for (const detail::ConvAxis& axis : shape.axes) {
    check_between(where, "a kernel size K", axis.kernel, 1, kMaxSparseRows);
  }
}

void check_total_depth(const char* where, const SparseColumns& columns, int dense_depth) {
  if (i64{columns.entries()} + dense_depth <= detail::kMaxDepth) return;
  for (int j = 0; j < columns.count; ++j) {
    const int entries = columns.starts[j + 1] - columns.starts[j];
    if (entries + dense_depth <= detail::kMaxDepth) continue;
    fail(where, ": column ", j, " has ", entries, " entries beside ", dense_depth,
         " dense weights, but more than ", detail::kMaxDepth,
         " in all could overflow its int32 sum");
  }
}

void fail_column_length(const char* where, const i32* starts, int first) {
  int j = first;
  while (!is_bad_length(starts[j], starts[j + 1])) ++j;
  if (starts[j + 1] < starts[j]) {
    fail(where, ": ColPtr() must ascend, but ColPtr()[", j + 1, "] is ", starts[j + 1], " after ",
         starts[j]);
  }
  fail(where, ": ColPtr() gives ", starts[j + 1] - starts[j], " entries to column ", j,
       ", but more than ", detail::kMaxDepth, " could overflow its int32 sum");
}

void fail_index(const char* where, const char* name, const i16* indices, int first, int limit) {
  int e = first;
  while (indices[e] >= 0 && indices[e] < limit) ++e;
  fail(where, ": ", name, "[", e, "] is ", indices[e], ", but must be from 0 to ", limit - 1);
}

}  // namespace briskgemm
