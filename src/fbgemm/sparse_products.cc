// The entry points to products with sparse weights.
#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/check.h"
#include "base/overlap.h"
#include "briskgemm/detail/int8_weights.h"
#include "fbgemm/FbgemmSparse.h"
#include "fbgemm/row_requantizer.h"
#include "fbgemm/sparse_matrices.h"
#include "kernel/target.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

constexpr const char* kInt8 = "fbgemmSparseDenseInt8MM";

void check_zero_points_are_zero(const i32* zero_points, Range channels) {
  if (zero_points == nullptr) return;
  if (simd_ops<SparseWeightOps>().greatest(zero_points + channels.begin, channels.size()) == 0)
    return;
  i64 i = channels.begin;
  while (zero_points[i] == 0) ++i;
  fail(kInt8, ": weight_zero_points[", i, "] is ", zero_points[i],
       ", but sparse weights need 0, or the blocks that were left out would not be zeros");
}

// Refuses a row so full that its sum, with what it is added to, could overflow.
void check_sums_fit(const detail::SparseInt8Call& call, const BlockSparseWeights& weights,
                    const RowsAndColumns& share) {
  constexpr i64 kMostPerBlock = 255 * 128 * kSparseBlockColumns;
  const auto blocks_in = [&](Range rows) {
    i64 blocks = 0;
    for (i64 tile = 0; tile < depth_tiles(weights); ++tile) {
      const int* starts = weights.starts.data() + tile * weights.rows;
      blocks += starts[rows.end] - starts[rows.begin];
    }
    return blocks;
  };
  // Most rows are far from full, so one look at many of them together settles it.
  constexpr i64 kRowsAtOnce = 64;
  for (i64 first = share.rows.begin; first < share.rows.end; first += kRowsAtOnce) {
    const Range rows{first, std::min(first + kRowsAtOnce, share.rows.end)};
    if (!call.accumulate && blocks_in(rows) * kMostPerBlock <= INT32_MAX) continue;
    for (i64 i = rows.begin; i < rows.end; ++i) {
      const i64 blocks = blocks_in({i, i + 1});
      const i64 room = INT32_MAX - blocks * kMostPerBlock;
      if (room < 0) {
        fail(kInt8, ": row ", i, " has ", blocks, " blocks, but more than ",
             INT32_MAX / kMostPerBlock, " could overflow its int32 sum");
      }
      if (!call.accumulate) continue;
      const i32* sums = call.sums + i * call.ldc + share.columns.begin;
      const u32 largest = simd_ops<SparseWeightOps>().largest_magnitude(sums, share.columns.size());
      if (largest > room) {
        fail(kInt8, ": row ", i, " of C_i32 holds a sum of magnitude ", largest, ", which adding ",
             blocks, " blocks could overflow");
      }
    }
  }
}

void check_matrices(const detail::SparseInt8Call& call, const BlockSparseWeights& weights) {
  check_at_least(kInt8, "ldc", call.ldc, call.columns);
  check_not_null(kInt8, "C_i32", call.sums);
  check_not_null(kInt8, "C_u8", call.bytes);
  const MatrixBytes sums = matrix_bytes(call.sums, weights.rows, call.columns, call.ldc);
  const MatrixBytes bytes = matrix_bytes(call.bytes, weights.rows, call.columns, call.ldc);
  if (overlap(sums, bytes)) fail(kInt8, ": C_u8 overlaps C_i32");
  if (weights.depth == 0) return;
  check_at_least(kInt8, "ldb", call.ldb, call.columns);
  check_not_null(kInt8, "B", call.b);
  const MatrixBytes b = matrix_bytes(call.b, weights.depth, call.columns, call.ldb);
  if (overlap(b, sums) || overlap(b, bytes)) fail(kInt8, ": C_u8 or C_i32 overlaps B");
}

}  // namespace

void detail::run_sparse_int8(const SparseInt8Call& call,
                             const fbgemm::trRequantizationParams_t& params, int thread_id,
                             int num_threads) {
  check_thread(kInt8, thread_id, num_threads);
  check_at_least(kInt8, "N", call.columns, 0);
  check_not_null(kInt8, "bcsr", call.weights);
  const BlockSparseWeights weights = checked_weights(kInt8, *call.weights);
  if (weights.rows == 0 || call.columns == 0) return;
  check_matrices(call, weights);

  const RowsAndColumns share = sparse_share(weights, call.columns, thread_id, num_threads);
  if (share.rows.size() == 0 || share.columns.size() == 0) return;
  check_places(kInt8, weights, share.rows);
  check_sums_fit(call, weights, share);
  check_zero_points_are_zero(params.weight_zero_points, call.per_row ? share.rows : Range{0, 1});
  const DefaultFloatEnvironment environment;
  const RowRequantizer requantizer(kInt8, params,
                                   {.relu = call.relu,
                                    .per_row = call.per_row,
                                    .act_symmetric = false,
                                    .weight_symmetric = true,
                                    .has_bias = params.bias != nullptr},
                                   {.row_start = static_cast<int>(share.rows.begin),
                                    .row_size = static_cast<int>(share.rows.size()),
                                    .col_start = static_cast<int>(share.columns.begin),
                                    .col_size = static_cast<int>(share.columns.size())});

  multiply_block_sparse(weights, call.b, call.ldb, share, call.sums, call.ldc, call.accumulate);
  const i64 origin = share.rows.begin * call.ldc + share.columns.begin;
  requantizer.run(call.sums + origin, call.ldc, call.bytes + origin, call.ldc);
}

}  // namespace briskgemm

void fbgemm::brisk::SparseDenseMM(int M, int N, const int* row_ptr, const int* col_idx,
                                  const float* values, const float* B, int ldb, float* C, int ldc,
                                  bool accum) {
  using briskgemm::check_at_least;
  using briskgemm::check_not_null;
  constexpr const char* kWhere = "SparseDenseMM";
  check_at_least(kWhere, "M", M, 0);
  check_at_least(kWhere, "N", N, 0);
  if (M == 0 || N == 0) return;
  check_at_least(kWhere, "ldc", ldc, N);
  check_not_null(kWhere, "C", C);
  check_not_null(kWhere, "row_ptr", row_ptr);
  briskgemm::check_ascending(kWhere, "row_ptr", row_ptr, M);
  const briskgemm::Range entries{row_ptr[0], row_ptr[M]};
  std::int64_t depth = 0;
  if (entries.size() > 0) {
    check_not_null(kWhere, "col_idx", col_idx);
    check_not_null(kWhere, "values", values);
    check_not_null(kWhere, "B", B);
    check_at_least(kWhere, "ldb", ldb, N);
    depth = std::int64_t{1} + briskgemm::checked_greatest(kWhere, "col_idx", col_idx, entries,
                                                          std::numeric_limits<int>::max());
    if (overlap(briskgemm::matrix_bytes(B, depth, N, ldb), briskgemm::matrix_bytes(C, M, N, ldc))) {
      briskgemm::fail(kWhere, ": C overlaps B");
    }
  }
  const briskgemm::DefaultFloatEnvironment environment;
  briskgemm::multiply_sparse_floats({.rows = M,
                                     .columns = N,
                                     .depth = depth,
                                     .starts = row_ptr,
                                     .indices = col_idx,
                                     .values = values,
                                     .b = B,
                                     .ldb = ldb,
                                     .c = C,
                                     .ldc = ldc,
                                     .accumulate = accum});
}
