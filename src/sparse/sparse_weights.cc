#include "sparse/sparse_weights.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernel/target.h"
#include "os/scratch.h"
#include "pack/bytes.h"

namespace briskgemm {
namespace {

constexpr i64 kWidestStrip = 64;

// The cost of all rows before `row`, in blocks. A row's own loop and output cost about as much as
// this many of its blocks.
i64 cost_before(const BlockSparseWeights& a, i64 row) {
  constexpr i64 kBlocksPerRow = 8;
  i64 cost = row * kBlocksPerRow;
  for (i64 tile = 0; tile < depth_tiles(a); ++tile) {
    cost += a.starts[tile * a.rows + row] - a.starts[tile * a.rows];
  }
  return cost;
}

// Where part `index` of `parts` begins.
i64 first_row(const BlockSparseWeights& a, int parts, int index) {
  const i64 whole = cost_before(a, a.rows);
  const i64 wanted = whole / parts * index + whole % parts * index / parts;
  i64 low = 0;
  i64 high = a.rows;
  while (low < high) {
    const i64 middle = (low + high) / 2;
    if (cost_before(a, middle) < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Fills strip.steps from `rows` rows at `b`, with zeros for the rows that the last step lacks.
void arrange_steps(const u8* b, i64 ldb, i64 rows, const BlockStrip& strip, u8* steps) {
  const i64 whole_steps = rows / kSparseBlockColumns;
  const i64 step_bytes = i64{strip.step_columns} * kSparseBlockColumns;
  i64 rows_done = 0;
  if (strip.columns > 1) {
    FourRuns runs{.data = {}, .pitch = {}, .count = whole_steps, .width = strip.columns};
    for (int i = 0; i < kSparseBlockColumns; ++i) {
      runs.data[i] = b + std::min<i64>(i, rows - 1) * ldb;
      runs.pitch[i] = kSparseBlockColumns * ldb;
    }
    simd_ops<ByteOps>().interleave(runs, steps, step_bytes);
    rows_done = whole_steps * kSparseBlockColumns;
  } else if (ldb == 1) {
    rows_done = whole_steps * kSparseBlockColumns;
    std::memcpy(steps, b, rows_done);
  }
  std::memset(steps + whole_steps * step_bytes, 0, step_bytes);
  for (i64 k = rows_done; k < rows; ++k) {
    u8* to = steps + k / kSparseBlockColumns * step_bytes + k % kSparseBlockColumns;
    for (i64 j = 0; j < strip.columns; ++j) to[j * kSparseBlockColumns] = b[k * ldb + j];
  }
}

}  // namespace

// Each id arranges all the columns that it multiplies, so columns are the cheaper thing to divide,
// if there are enough strips to divide them evenly.
RowsAndColumns sparse_share(const BlockSparseWeights& a, i64 columns, int thread_id,
                            int num_threads) {
  if (num_threads == 1) return {.rows = {0, a.rows}, .columns = {0, columns}};
  const i64 strips = ceil_div(columns, kWidestStrip);
  const bool divide_evenly = columns % (kWidestStrip * num_threads) == 0;
  if (divide_evenly || strips >= i64{8} * num_threads || strips > a.rows) {
    const Range part = even_part(strips, num_threads, thread_id);
    return {.rows = {0, a.rows},
            .columns = {std::min(columns, part.begin * kWidestStrip),
                        std::min(columns, part.end * kWidestStrip)}};
  }
  return {.rows = {first_row(a, num_threads, thread_id), first_row(a, num_threads, thread_id + 1)},
          .columns = {0, columns}};
}

void multiply_block_sparse(const BlockSparseWeights& a, const u8* b, i64 ldb,
                           const RowsAndColumns& share, i32* sums, i64 ldc, bool accumulate) {
  const Target target = selected_target();
  const SparseWeightOps& ops = simd_ops<SparseWeightOps>(target);
  if (a.depth == 0 && !accumulate) {
    for (i64 i = share.rows.begin; i < share.rows.end; ++i) {
      std::fill_n(sums + i * ldc + share.columns.begin, share.columns.size(), 0);
    }
  }
  // One more step than a tile has, since arranging writes past the end.
  const Scratch steps((places_in_tile(a, 0) + 1) * kWidestStrip * kSparseBlockColumns);
  for (i64 j = share.columns.begin; j < share.columns.end; j += ops.strip_columns) {
    const auto columns = static_cast<u32>(std::min<i64>(ops.strip_columns, share.columns.end - j));
    for (i64 tile = 0; tile < depth_tiles(a); ++tile) {
      const BlockStrip strip{
          .starts = a.starts.data() + tile * a.rows + share.rows.begin,
          .places = a.places.data(),
          .values = a.values.data(),
          .steps = steps.get(),
          .step_columns = columns == 2 ? 4 : static_cast<int>(std::bit_ceil(columns)),
          .columns = static_cast<int>(columns),
          .sums = {.data = sums + share.rows.begin * ldc + j,
                   .ld = ldc,
                   .rows = static_cast<int>(share.rows.size()),
                   .accumulate = accumulate || tile > 0}};
      const i64 k = tile * kSparseTileDepth;
      arrange_steps(b + k * ldb + j, ldb, std::min<i64>(kSparseTileDepth, a.depth - k), strip,
                    steps.get());
      ops.multiply_strip(strip, byte_dot_of(target));
    }
  }
}

// The rows of b may straddle cache lines, or crowd into a few sets of the cache. Either halves the
// speed, so a strip that is read often enough is copied first. The limits are from
// bench/sparse_weights_bench.cc on Zen 5.
void multiply_sparse_floats(const SparseFloatProduct& product) {
  constexpr i64 kFewestUses = 12;
  constexpr i64 kFewestColumns = 16;
  constexpr i64 kMostDepth = 4096;  // For 2 MiB of scratch.
  const auto multiply = simd_ops<SparseWeightOps>().multiply_floats;
  const i64 entries = product.starts[product.rows] - product.starts[0];
  if (product.columns < kFewestColumns || product.depth > kMostDepth ||
      entries < kFewestUses * product.depth) {
    return multiply(product, nullptr);
  }
  const i64 columns = std::min(kMostFloatStripColumns, round_up(product.columns, 16));
  const Scratch strip(product.depth * columns * i64{sizeof(float)});
  multiply(product, strip.get<float>());
}

}  // namespace briskgemm
