#include "sparse/sparse_weights.h"

#include "simd/magnitude.h"
#include "simd/multiply.h"

namespace briskgemm {
namespace {

constexpr int kStripColumns = 4 * kLanes;

// Writes or adds the first `count` lanes of `sums`, which may be none or more than it has.
template <class Sums>
[[gnu::always_inline]] inline void deliver(Sums sums, i32* to, i64 count, bool accumulate) {
  if (count >= kCountOf<Sums>) {
    store(to, accumulate ? sums + load<Sums>(to) : sums);
  } else if (count == 1) {
    *to = accumulate ? sums[0] + *to : sums[0];
  } else if (count > 0) {
    store_first(to, accumulate ? sums + load_first<Sums>(to, count * 4) : sums, count * 4);
  }
}

// A block of weights meets one step of the strip, which is kVectors vectors.
template <ByteDot kDot, int kStepColumns>
void multiply_rows(const BlockStrip& shared) {
  const BlockStrip strip = shared;  // A copy, which the stores can't alias.
  constexpr int kWidth = kStepColumns < 4 ? 4 : kStepColumns < kLanes ? kStepColumns : kLanes;
  constexpr int kVectors = (kStepColumns + kWidth - 1) / kWidth;
  // VNNI's additions take several cycles, so consecutive blocks go to separate sets of sums.
  constexpr int kSets = kDot == ByteDot::kWiden ? 1 : 2;
  using Sums = Vector<i32, kWidth>;
  for (i64 i = 0; i < strip.sums.rows; ++i) {
    Sums sums[kSets][kVectors] = {};
    const auto add_block = [&](i64 block, int set) {
      const u8* step = strip.steps + i64{strip.places[block]} * kStepColumns * 4;
      const Sums weights = Sums{} + load<i32>(strip.values + block * 4);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        sums[set][v] =
            add_quad_products<kDot>(sums[set][v], load<Sums>(step + v * sizeof(Sums)), weights);
      }
    };
    const i64 end = strip.starts[i + 1];
    i64 block = strip.starts[i];
    for (; block + kSets <= end; block += kSets) {
#pragma GCC unroll 4
      for (int set = 0; set < kSets; ++set) add_block(block + set, set);
    }
    if (kSets > 1 && block < end) add_block(block, 0);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Sums total = kSets > 1 ? sums[0][v] + sums[kSets - 1][v] : sums[0][v];
      deliver(total, strip.sums.data + i * strip.sums.ld + v * kWidth, strip.columns - v * kWidth,
              strip.sums.accumulate);
    }
  }
}

template <ByteDot kDot, int kStepColumns = kStripColumns>
void multiply_rows_of_any_width(const BlockStrip& strip) {
  if (strip.step_columns == kStepColumns) return multiply_rows<kDot, kStepColumns>(strip);
  if constexpr (kStepColumns > 1) {
    multiply_rows_of_any_width<kDot, kStepColumns == 4 ? 1 : kStepColumns / 2>(strip);
  }
}

void multiply_any_strip(const BlockStrip& strip, [[maybe_unused]] ByteDot dot) {
  if constexpr (kVectorBytes > 16) {
    if (dot == ByteDot::kEvexVnni) return multiply_rows_of_any_width<ByteDot::kEvexVnni>(strip);
  }
  if constexpr (kVectorBytes == 32) {
    if (dot == ByteDot::kVexVnni) return multiply_rows_of_any_width<ByteDot::kVexVnni>(strip);
  }
  multiply_rows_of_any_width<ByteDot::kWiden>(strip);
}

// Computes `columns` columns from `first` on with kVectors of V, of which the last may overlap its
// neighbour. V is a float or a vector of them.
template <class V, int kVectors>
[[gnu::flatten]] void multiply_float_columns(const SparseFloatProduct& product, i64 first,
                                             i64 columns) {
  const SparseFloatProduct p = product;  // A copy, which the stores can't alias.
  constexpr int kWidth = sizeof(V) / 4;
  const auto offset = [&](int v) { return v < kVectors - 1 ? v * kWidth : columns - kWidth; };
  struct Row {
    V sums[kVectors];
    i64 entry;
    i64 end;
  };
  const auto start = [&](i64 i) {
    Row row{.sums = {}, .entry = p.starts[i], .end = p.starts[i + 1]};
    if (!p.accumulate) return row;
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) row.sums[v] = load<V>(p.c + i * p.ldc + first + offset(v));
    return row;
  };
  const auto add_entry = [&](Row& row) {
    const float* b = p.b + p.indices[row.entry] * p.ldb + first;
    const V weight = p.values[row.entry] - V{};
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      row.sums[v] = fused_multiply_add(weight, load<V>(b + offset(v)), row.sums[v]);
    }
    ++row.entry;
  };
  const auto finish = [&](Row row, i64 i) {
    while (row.entry < row.end) add_entry(row);
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) store(p.c + i * p.ldc + first + offset(v), row.sums[v]);
  };

  // Each sum waits for the one before, so with few vectors it takes two rows to keep the CPU busy.
  const i64 paired_rows = kVectors <= 3 ? p.rows / 2 * 2 : 0;
  for (i64 i = 0; i < paired_rows; i += 2) {
    Row upper = start(i);
    Row lower = start(i + 1);
    const i64 shared = lesser(upper.end - upper.entry, lower.end - lower.entry);
    for (i64 done = 0; done < shared; ++done) {
      add_entry(upper);
      add_entry(lower);
    }
    finish(upper, i);
    finish(lower, i + 1);
  }
  for (i64 i = paired_rows; i < p.rows; ++i) finish(start(i), i);
}

constexpr int kMostFloatVectors = 8;

// Takes the fewest vectors that cover `columns`, of the greatest width that fits in them.
template <int kWidth = kLanes, int kVectors = kMostFloatVectors>
void multiply_any_float_columns(const SparseFloatProduct& p, i64 first, i64 columns) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kWidth) {
      return multiply_any_float_columns<kWidth, kVectors - 1>(p, first, columns);
    }
  } else if constexpr (kWidth > 4) {
    if (columns < kWidth) return multiply_any_float_columns<kWidth / 2, 2>(p, first, columns);
  } else if constexpr (kWidth == 4) {
    if (columns < kWidth) return multiply_any_float_columns<1, 3>(p, first, columns);
  }
  using V = std::conditional_t<kWidth == 1, float, Vector<float, kWidth>>;
  multiply_float_columns<V, kVectors>(p, first, columns);
}

void multiply_all_float_columns(const SparseFloatProduct& p) {
  if (p.columns <= kMostFloatVectors * kLanes) return multiply_any_float_columns(p, 0, p.columns);
  // Even strips, so that no narrow one is left over at the end.
  const i64 strips = ceil_div(p.columns, kMostFloatVectors * kLanes);
  const i64 width = round_up(ceil_div(p.columns, strips), kLanes);
  for (i64 first = 0; first < p.columns; first += width) {
    multiply_any_float_columns(p, first, lesser(width, p.columns - first));
  }
}

u32 find_greatest(const int* numbers, i64 count) {
  u32 most = 0;
  for (i64 i = 0; i < count; ++i) most = greater(most, static_cast<u32>(numbers[i]));
  return most;
}

bool positions_ascend(const int* positions, i64 count) {
  int descents = 0;
  for (i64 i = 0; i < count; ++i) descents |= positions[i + 1] < positions[i] ? 1 : 0;
  return positions[0] >= 0 && descents == 0;
}

}  // namespace

const SparseWeightOps SparseWeightOps::BRISKGEMM_SIMD = {
    .strip_columns = kStripColumns,
    .multiply_strip = multiply_any_strip,
    .multiply_floats = multiply_all_float_columns,
    .greatest = find_greatest,
    .largest_magnitude = find_largest_magnitude,
    .ascend = positions_ascend,
};

}  // namespace briskgemm
