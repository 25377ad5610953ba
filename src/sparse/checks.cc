#include "sparse/checks.h"

namespace briskgemm {

void check_sparse_conv(const char* where, const detail::ConvShape& shape) {
  if (shape.transposed) fail(where, ": a transposed convolution can't have sparse weights");
  check_between(where, "the input channel count IC", shape.in_channels, 0, kMaxSparseRows);
  for (const detail::ConvAxis& axis : shape.axes) {
    check_between(where, "a kernel size K", axis.kernel, 1, kMaxSparseRows);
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
