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
  } else if (count > 0) {
    store_first(to, accumulate ? sums + load_first<Sums>(to, count * 4) : sums, count * 4);
  }
}

// A block of weights meets one step of the strip, which is kVectors vectors.
template <ByteDot kDot, int kStepColumns>
void multiply_rows(const BlockStrip& shared) {
  const BlockStrip strip = shared;  // A copy, which the stores can't alias.
  constexpr int kWidth = kStepColumns < kLanes ? kStepColumns : kLanes;
  constexpr int kVectors = kStepColumns / kWidth;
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
    i32* to = strip.sums.data + i * strip.sums.ld;
    // The hardware doesn't follow a strip from row to row.
    constexpr i64 kRowsAhead = 8;
    if (kVectors == 4 && i + kRowsAhead < strip.sums.rows) {
      for (int j = 0; j <= kStepColumns; j += 16) {
        __builtin_prefetch(to + kRowsAhead * strip.sums.ld + lesser(j, strip.columns - 1), 1);
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Sums total = kSets > 1 ? sums[0][v] + sums[kSets - 1][v] : sums[0][v];
      deliver(total, to + v * kWidth, strip.columns - v * kWidth, strip.sums.accumulate);
    }
  }
}

// With a single column, each lane takes a block of its own.
template <ByteDot kDot>
void multiply_single_column(const BlockStrip& shared) {
  const BlockStrip strip = shared;
  using Sums = Vector<i32, 4>;
  const auto step = [&](i64 block) {
    return load<i32>(strip.steps + i64{strip.places[block]} * 4);
  };
  for (i64 i = 0; i < strip.sums.rows; ++i) {
    Sums sums{};
    const i64 end = strip.starts[i + 1];
    i64 block = strip.starts[i];
    for (; block + 4 <= end; block += 4) {
      const Sums steps = {step(block), step(block + 1), step(block + 2), step(block + 3)};
      sums = add_quad_products<kDot>(sums, steps, load<Sums>(strip.values + block * 4));
    }
    for (; block < end; ++block) {
      sums = add_quad_products<kDot>(sums, Sums{step(block)},
                                     Sums{load<i32>(strip.values + block * 4)});
    }
    const i32 total = reduce(sums, [](auto a, auto b) { return a + b; });
    i32* to = strip.sums.data + i * strip.sums.ld;
    *to = strip.sums.accumulate ? *to + total : total;
  }
}

template <ByteDot kDot, int kStepColumns = kStripColumns>
void multiply_rows_of_any_width(const BlockStrip& strip) {
  if constexpr (kStepColumns < 4) {
    multiply_single_column<kDot>(strip);
  } else if (strip.step_columns == kStepColumns) {
    multiply_rows<kDot, kStepColumns>(strip);
  } else {
    multiply_rows_of_any_width<kDot, kStepColumns / 2>(strip);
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

// Computes all columns with kVectors of V, of which the last may overlap its
// neighbour. V is a float or a vector of them.
template <class V, int kVectors>
[[gnu::flatten, gnu::noinline]] void multiply_float_columns(const SparseFloatProduct& product) {
  const SparseFloatProduct p = product;  // A copy, which the stores can't alias.
  constexpr int kWidth = sizeof(V) / 4;
  const auto offset = [&](int v) -> i64 {
    if (kVectors == 1 || kWidth == 1) return v;  // These cover the columns exactly.
    return v < kVectors - 1 ? v * kWidth : p.columns - kWidth;
  };
  struct Row {
    V sums[kVectors];
    i64 entry;
    i64 end;
  };
  const auto start = [&](i64 i) {
    Row row{.sums = {}, .entry = p.starts[i], .end = p.starts[i + 1]};
    if (!p.accumulate) return row;
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) row.sums[v] = load<V>(p.c + i * p.ldc + offset(v));
    return row;
  };
  const auto add_entry = [&](Row& row) {
    const float* b = p.b + p.indices[row.entry] * p.ldb;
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
    for (int v = 0; v < kVectors; ++v) store(p.c + i * p.ldc + offset(v), row.sums[v]);
  };

  // Each sum waits for the one before, so with few vectors it takes two rows to keep the CPU busy.
  // Short rows overlap by themselves, and pairing them only adds loops whose ends are mispredicted.
  constexpr i64 kLongRow = 32;
  const bool few_vectors = kVectors * kWidth <= 16;
  const bool long_rows = p.starts[p.rows] - p.starts[0] >= kLongRow * p.rows;
  const i64 paired_rows = few_vectors && long_rows ? p.rows / 2 * 2 : 0;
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

// Takes the fewest vectors that cover the columns, of the greatest width that fits in them.
template <int kWidth = kLanes, int kVectors = kMostFloatVectors>
void multiply_any_float_columns(const SparseFloatProduct& p) {
  if constexpr (kVectors > 1) {
    if (p.columns <= (kVectors - 1) * kWidth) {
      return multiply_any_float_columns<kWidth, kVectors - 1>(p);
    }
  } else if constexpr (kWidth > 4) {
    if (p.columns < kWidth) return multiply_any_float_columns<kWidth / 2, 2>(p);
  } else if constexpr (kWidth == 4) {
    if (p.columns < kWidth) return multiply_any_float_columns<1, 3>(p);
  }
  using V = std::conditional_t<kWidth == 1, float, Vector<float, kWidth>>;
  multiply_float_columns<V, kVectors>(p);
}

void multiply_all_float_columns(const SparseFloatProduct& whole, float* scratch) {
  constexpr i64 kMostColumns = i64{kMostFloatVectors} * kLanes;
  static_assert(kMostColumns <= kMostFloatStripColumns);
  if (whole.columns <= kMostColumns && scratch == nullptr) return multiply_any_float_columns(whole);
  // Even strips, so that no narrow one is left over at the end.
  i64 width = round_up(whole.columns, kLanes);
  if (width > kMostColumns)
    width = round_up(ceil_div(width, ceil_div(width, kMostColumns)), kLanes);
  for (i64 first = 0; first < whole.columns; first += width) {
    SparseFloatProduct strip = whole;
    strip.columns = lesser(width, whole.columns - first);
    strip.b += first;
    strip.c += first;
    if (scratch != nullptr) {
      for (i64 k = 0; k < whole.depth; ++k) {
        map(strip.b + k * whole.ldb, scratch + k * width, strip.columns,
            [](Floats same) { return same; });
      }
      strip.b = scratch;
      strip.ldb = width;
    }
    multiply_any_float_columns(strip);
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
