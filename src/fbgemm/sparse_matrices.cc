// Makes CSRMatrix and BCSRMatrix from dense matrices, and checks them.
#include "fbgemm/sparse_matrices.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "base/check.h"
#include "kernel/target.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

// A negative `ld` that was cast to size_t is negative again here.
void check_dense(const char* where, int rows, int columns, const char* name, const void* data,
                 i64 ld) {
  check_at_least(where, "R", rows, 0);
  check_at_least(where, "C", columns, 0);
  if (rows == 0 || columns == 0) return;
  check_at_least(where, "ld", ld, columns);
  check_not_null(where, name, data);
}

// A row of a dense matrix, read as `count` runs of the type Run.
template <class Run>
struct Runs {
  const void* data;
  int count;

  Run operator[](int place) const {
    Run run;
    std::memcpy(&run, static_cast<const u8*>(data) + place * sizeof run, sizeof run);
    return run;
  }

  int count_nonzeros() const {
    int nonzeros = 0;
    for (int place = 0; place < count; ++place) nonzeros += (*this)[place] != 0 ? 1 : 0;
    return nonzeros;
  }

  // Copies out the runs that aren't 0 and their places, and returns how many there are. It writes
  // every place and advances past those that it keeps, so that no branch depends on the data. That
  // may touch one place more than it returns.
  int gather(int* places, void* values) const {
    const Runs runs = *this;  // A copy, which the stores can't alias.
    i64 kept = 0;
#pragma GCC unroll 4
    for (int place = 0; place < runs.count; ++place) {
      places[kept] = place;
      kept += runs[place] != 0 ? 1 : 0;
    }
    for (i64 i = 0; i < kept; ++i) {
      const Run run = runs[places[i]];
      std::memcpy(static_cast<u8*>(values) + i * sizeof run, &run, sizeof run);
    }
    return static_cast<int>(kept);
  }
};

// Sets positions[index + 1], which is `count` entries after positions[index].
void add_position(const char* where, std::vector<int>& positions, i64 index, int count) {
  check_between(where, "the number of nonzeros", i64{positions[index]} + count, 0, kIntMax);
  positions[index + 1] = positions[index] + count;
}

// One row of one tile of a dense matrix.
struct TileRow {
  TileRow(const i8* start, int columns) : whole{start, columns / kSparseBlockColumns} {
    for (int i = 0; i < columns % kSparseBlockColumns; ++i) {
      last[i] = start[whole.count * kSparseBlockColumns + i];
    }
  }

  bool keeps_last() const { return std::bit_cast<u32>(last) != 0; }

  Runs<u32> whole;
  std::array<i8, kSparseBlockColumns> last{};  // What is left over, padded with zeros.
};

}  // namespace

void check_ascending(const char* where, const char* name, const int* positions, i64 count) {
  if (simd_ops<SparseWeightOps>().ascend(positions, count)) return;
  if (positions[0] < 0) fail(where, ": ", name, "[0] is negative: ", positions[0]);
  const int* after = std::is_sorted_until(positions, positions + count + 1);
  fail(where, ": ", name, " must ascend, but ", name, "[", after - positions, "] is ", after[0],
       " after ", after[-1]);
}

int checked_greatest(const char* where, const char* name, const int* indices, Range entries,
                     int most) {
  const u32 greatest =
      simd_ops<SparseWeightOps>().greatest(indices + entries.begin, entries.size());
  if (greatest <= static_cast<u32>(most)) return static_cast<int>(greatest);
  i64 e = entries.begin;
  while (indices[e] >= 0 && indices[e] <= most) ++e;
  fail(where, ": ", name, "[", e, "] is ", indices[e], ", but must be from 0 to ", most);
}

BlockSparseWeights checked_weights(const char* where, const fbgemm::BCSRMatrix<>& matrix) {
  check_at_least(where, "R", matrix.R, 0);
  check_at_least(where, "C", matrix.C, 0);
  const BlockSparseWeights weights{.rows = matrix.R,
                                   .depth = matrix.C,
                                   .starts = matrix.rowBPtr,
                                   .places = matrix.colBIdx,
                                   .values = matrix.values};
  const i64 tile_rows = depth_tiles(weights) * weights.rows;
  if (tile_rows == 0) return weights;
  if (std::ssize(matrix.rowBPtr) != tile_rows + 1) {
    fail(where, ": rowBPtr has ", matrix.rowBPtr.size(), " entries, but a matrix of ", matrix.R,
         " x ", matrix.C, " needs ", tile_rows + 1);
  }
  check_ascending(where, "rowBPtr", matrix.rowBPtr.data(), tile_rows);
  const i64 blocks = matrix.rowBPtr.back();
  check_at_least(where, "the size of colBIdx", std::ssize(matrix.colBIdx), blocks);
  check_at_least(where, "the size of values", std::ssize(matrix.values),
                 blocks * kSparseBlockColumns);
  return weights;
}

void check_places(const char* where, const BlockSparseWeights& weights, Range rows) {
  if (rows.size() == 0) return;
  for (i64 tile = 0; tile < depth_tiles(weights); ++tile) {
    const int* starts = weights.starts.data() + tile * weights.rows;
    checked_greatest(where, "colBIdx", weights.places.data(),
                     {starts[rows.begin], starts[rows.end]}, places_in_tile(weights, tile) - 1);
  }
}

}  // namespace briskgemm

namespace fbgemm {
inline namespace brisk {

using briskgemm::i64;

template <typename T>
std::unique_ptr<CSRMatrix<T>> fbgemmDenseToCSR(int R, int C, const T* inp, int ld) {
  constexpr const char* kWhere = "fbgemmDenseToCSR";
  briskgemm::check_dense(kWhere, R, C, "inp", inp, ld);
  const briskgemm::DefaultFloatEnvironment environment;  // Or a subnormal weight could equal 0.
  auto matrix = std::make_unique<CSRMatrix<T>>();
  matrix->rowPtr.resize(i64{R} + 1);
  if (C == 0) return matrix;
  const auto row = [&](i64 i) { return briskgemm::Runs<T>{inp + i * ld, C}; };
  for (i64 i = 0; i < R; ++i) {
    briskgemm::add_position(kWhere, matrix->rowPtr, i, row(i).count_nonzeros());
  }
  matrix->values.resize(matrix->rowPtr[R]);
  matrix->colIdx.resize(matrix->values.size() + 1);
  for (i64 i = 0; i < R; ++i) {
    const int start = matrix->rowPtr[i];
    if (start == matrix->rowPtr[i + 1]) continue;
    row(i).gather(&matrix->colIdx[start], &matrix->values[start]);
  }
  matrix->colIdx.pop_back();
  return matrix;
}

template std::unique_ptr<CSRMatrix<float>> fbgemmDenseToCSR(int, int, const float*, int);
template std::unique_ptr<CSRMatrix<std::int8_t>> fbgemmDenseToCSR(int, int, const std::int8_t*,
                                                                  int);

template <typename T, int ROW_BLOCK, int COL_BLOCK>
BCSRMatrix<T, ROW_BLOCK, COL_BLOCK>::BCSRMatrix(int Rows, int Cols) : R(Rows), C(Cols) {
  briskgemm::check_at_least("BCSRMatrix", "Rows", Rows, 0);
  briskgemm::check_at_least("BCSRMatrix", "Cols", Cols, 0);
  row_offsets.resize(Rows);
}

template <typename T, int ROW_BLOCK, int COL_BLOCK>
void BCSRMatrix<T, ROW_BLOCK, COL_BLOCK>::pack(const DTYPE* src, std::size_t ld) {
  constexpr const char* kWhere = "BCSRMatrix::pack";
  briskgemm::check_dense(kWhere, R, C, "src", src, static_cast<i64>(ld));
  const i64 tiles = briskgemm::ceil_div(C, COLTILE);
  const auto tile_row = [&](i64 tile, i64 i) {
    const i64 first = tile * COLTILE;
    return briskgemm::TileRow(src + i * ld + first,
                              static_cast<int>(std::min<i64>(COLTILE, C - first)));
  };
  BCSRMatrix packed(R, C);
  packed.rowBPtr.resize(tiles * R + 1);
  for (i64 tile = 0; tile < tiles; ++tile) {
    for (i64 i = 0; i < R; ++i) {
      const briskgemm::TileRow row = tile_row(tile, i);
      briskgemm::add_position(kWhere, packed.rowBPtr, tile * R + i,
                              row.whole.count_nonzeros() + (row.keeps_last() ? 1 : 0));
    }
  }
  packed.values.resize(i64{packed.rowBPtr.back()} * CB);
  packed.colBIdx.resize(i64{packed.rowBPtr.back()} + 1);
  for (i64 tile = 0; tile < tiles; ++tile) {
    for (i64 i = 0; i < R; ++i) {
      const i64 start = packed.rowBPtr[tile * R + i];
      const i64 blocks = packed.rowBPtr[tile * R + i + 1] - start;
      if (blocks == 0) continue;
      const briskgemm::TileRow row = tile_row(tile, i);
      DTYPE* weights = &packed.values[start * CB];
      const i64 whole_blocks = row.whole.gather(&packed.colBIdx[start], weights);
      if (row.keeps_last()) {
        packed.colBIdx[start + whole_blocks] = row.whole.count;
        std::copy(row.last.begin(), row.last.end(), weights + whole_blocks * CB);
      }
      const i64 sum =
          i64{packed.row_offsets[i]} + std::accumulate(weights, weights + blocks * CB, 0);
      briskgemm::check_between(kWhere, "the sum of a row", sum, INT32_MIN, INT32_MAX);
      packed.row_offsets[i] = static_cast<std::int32_t>(sum);
    }
  }
  packed.colBIdx.pop_back();
  *this = std::move(packed);
}

template <typename T, int ROW_BLOCK, int COL_BLOCK>
void BCSRMatrix<T, ROW_BLOCK, COL_BLOCK>::unpack(DTYPE* dst, std::size_t ld) const {
  constexpr const char* kWhere = "BCSRMatrix::unpack";
  briskgemm::check_dense(kWhere, R, C, "dst", dst, static_cast<i64>(ld));
  briskgemm::check_places(kWhere, briskgemm::checked_weights(kWhere, *this), {0, R});
  // Stores of bytes could alias the vectors, so their pointers are read beforehand.
  const int* places = colBIdx.data();
  const DTYPE* weights = values.data();
  // A small matrix without gaps is cleared at once, and others row by row as they are written.
  constexpr i64 kMostAtOnce = 16 << 10;
  const bool cleared = static_cast<i64>(ld) == C && i64{R} * C <= kMostAtOnce;
  if (cleared) std::fill_n(dst, R * C, 0);
  for (i64 first = 0; first < C; first += COLTILE) {
    const i64 columns = std::min<i64>(COLTILE, C - first);
    const int* starts = rowBPtr.data() + first / COLTILE * R;
    for (i64 i = 0; i < R; ++i) {
      DTYPE* row = dst + i * ld + first;
      if (!cleared) std::fill_n(row, columns, 0);
      const i64 end = starts[i + 1];
      for (i64 block = starts[i]; block < end; ++block) {
        const i64 column = i64{places[block]} * CB;
        if (column + CB <= columns) {
          std::memcpy(row + column, weights + block * CB, CB);
        } else {
          std::memcpy(row + column, weights + block * CB, columns - column);
        }
      }
    }
  }
}

template struct BCSRMatrix<>;

}  // namespace brisk
}  // namespace fbgemm
