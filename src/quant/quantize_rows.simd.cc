#include "quant/quantize_rows.h"

#include <algorithm>
#include <cfloat>

#include "kernel/block_layout.h"
#include "quant/extremes.h"
#include "quant/quantize_lanes.h"
#include "simd/permute.h"
#include "simd/saturate.h"
#include "simd/shuffle.h"

namespace briskgemm {
namespace {

using Block = QuantizeRowsOps::Block;

const float* source_row(const Block& block, i64 row) {
  return reinterpret_cast<const float*>(reinterpret_cast<const u8*>(block.from) +
                                        row * block.from_stride_bytes);
}

[[gnu::always_inline]] inline void quantize_row(const float* from, u8* to, i64 count,
                                                float inverse_scale, i32 zero_point) {
  quantize_bytes(from, to, count, Grid{inverse_scale, zero_point, 0, 255});
}

void quantize_with_scale(const Block& shared_block, float inverse_scale, i32 zero_point) {
  const Block block = shared_block;  // A copy, which stores of bytes can't alias.
  for (i64 row = 0; row < block.rows; ++row) {
    quantize_row(source_row(block, row), block.to + row * block.to_stride_bytes, block.columns,
                 inverse_scale, zero_point);
  }
}

// The boost to try for a row whose largest magnitude has these bits. Rotating may have turned a
// huge value into an infinity or a NaN, and a tiny one into 0.
float boost_for(i32 largest_bits) {
  if (largest_bits > as<i32>(kOrdinaryReach)) return kBoost;
  return largest_bits < as<i32>(1 / kOrdinaryReach) ? 1 / kBoost : 1;
}

// Lane i of the result is all lanes of vector(first + i), combined; for i below kCount.
template <int kCount = kLanes, class Source, class Combine>
[[gnu::always_inline]] inline Ints reduce_each(Source vector, Combine combine, int first = 0) {
  if constexpr (kCount == 1) {
    return vector(first);
  } else {
    constexpr int kRun = kCount / 2;
    constexpr int kSpan = std::max(kCount, 4);
    const Ints a = reduce_each<kRun>(vector, combine, first);
    const Ints b = reduce_each<kRun>(vector, combine, first + kRun);
    return combine(unpack<i32, 0, kSpan, kRun>(a, b), unpack<i32, 1, kSpan, kRun>(a, b));
  }
}

// For each of some rows, the bits of its largest magnitude on each side of 0.
struct Reach {
  Ints above;
  Ints below;
};

[[gnu::noinline]] Reach measure_each(const float* const* rows, i64 count, i64 columns) {
  Reach lanes[kLanes];
  for (int i = 0; i < count; ++i) {
    const Extremes extremes(rows[i], columns);
    lanes[i] = {greater(extremes.positive_lanes(), Ints{}),
                greater(extremes.negative_lanes() ^ INT32_MIN, Ints{})};
  }
  constexpr auto kLarger = [](auto a, auto b) { return greater(a, b); };
  const auto of_row = [&](int i) -> const Reach& { return lanes[lesser<i64>(i, count - 1)]; };
  if (count == 1)
    return {splat(reduce(lanes[0].above, kLarger)), splat(reduce(lanes[0].below, kLarger))};
  return {reduce_each([&](int i) { return of_row(i).above; }, kLarger),
          reduce_each([&](int i) { return of_row(i).below; }, kLarger)};
}

// The rows of a batch share one vector division, and are still in L1 for their second pass.
bool quantize_by_row(const Block& shared_block, const QuantizeRowsOps::ByRow& results) {
  const Block block = shared_block;
  const i64 pitch = round_up(block.columns, 16);
  const i64 batch = lesser<i64>(1 + QuantizeRowsOps::ByRow::kBatchFloats / pitch, kLanes);
  bool any_boost = false;
  for (i64 first = 0; first < block.rows; first += batch) {
    const i64 count = lesser(batch, block.rows - first);
    const float* rows[kLanes];
    for (int i = 0; i < count; ++i) {
      rows[i] =
          results.rotation != nullptr ? results.scratch + i * pitch : source_row(block, first + i);
    }
    if (results.rotation != nullptr) {
      results.rotation->rotate_rows({.from = source_row(block, first),
                                     .from_stride = block.from_stride_bytes / 4,
                                     .to = results.scratch,
                                     .to_stride = pitch,
                                     .rows = count,
                                     .count = block.columns});
    }

    Reach reach = measure_each(rows, count, block.columns);
    store_first(results.boosts + first, splat(1.0F), count * 4);
    const Ints largest = greater(reach.above, reach.below);
    const Ints odd = (largest > as<i32>(kOrdinaryReach)) | (largest < as<i32>(1 / kOrdinaryReach));
    if (any_lane(odd & (lane_numbers() < static_cast<i32>(count)))) [[unlikely]] {
      for (int i = 0; i < count; ++i) {
        const float boost = boost_for(largest[i]);
        if (boost == 1) continue;
        float* const copy = results.scratch + i * pitch;
        map(source_row(block, first + i), copy, block.columns,
            [factor = 1 / boost](Floats value) { return value * factor; });
        if (results.rotation != nullptr) results.rotation->rotate(copy, copy, block.columns);
        rows[i] = copy;
      }
      reach = measure_each(rows, count, block.columns);
      for (int i = 0; i < count; ++i) {
        const bool all_zero = reach.above[i] == 0 && reach.below[i] == 0;
        results.boosts[first + i] = all_zero ? 1 : boost_for(largest[i]);
        any_boost |= results.boosts[first + i] != 1;
      }
    }

    const auto [above, below] = reach;
    const Floats half_width = as<Floats>(above) * 0.5F + as<Floats>(below) * 0.5F;
    Floats scale = half_width == 0 ? splat(1.0F) : half_width / 127.5F;
    scale = half_width <= FLT_MAX ? scale : splat(__builtin_nanf(""));
    const Floats inverse = 1.0F / scale;
    const Ints zero_point = Quantizer<float>(Grid{1, 0, 0, 255})(as<Floats>(below) * inverse);
    store_first(results.scales + first, scale, count * 4);
    store_first(results.zero_points + first, zero_point, count * 4);
    for (int i = 0; i < count; ++i) {
      quantize_row(rows[i], block.to + (first + i) * block.to_stride_bytes, block.columns,
                   inverse[i], zero_point[i]);
    }
  }
  return any_boost;
}

constexpr int kChunkVectors = kChunkDepth / kLanes;
// Chunks that are quantized together, so that each has a lane for its scale.
constexpr int kBatchDepth = kLanes * kChunkDepth;

// Quantizes the first `chunks` of a batch. Returns the bits of each one's largest magnitude.
[[gnu::always_inline]] inline Ints quantize_chunks(const float* from, int chunks, i32 start_factor,
                                                   u8* bytes, u8* scales) {
  const auto at = [&](int vector) { return load<Floats>(from + vector * kLanes); };
  const Ints largest = reduce_each(
      [&] [[gnu::always_inline]] (int chunk) {
        Ints most{};
        if (chunk >= chunks) return most;
        for (int v = 0; v < kChunkVectors; ++v) {
          most = greater(most, as<Ints>(at(chunk * kChunkVectors + v)) & INT32_MAX);
        }
        return most;
      },
      [](Ints a, Ints b) { return greater(a, b); });
  const auto reach = as<Floats>(greater(largest, splat(as<i32>(0x1p-119F))));
  const Floats scale = reach <= FLT_MAX ? reach / 127.0F : splat(__builtin_nanf(""));
  alignas(64) float inverses[kLanes];
  store(inverses, 127.0F / reach);

  // Unsigned, since the sum of what a NaN converts to may wrap.
  Vector<u32> sums[kLanes] = {};
#pragma GCC unroll 8
  for (int first = 0; first < kLanes * kChunkVectors; first += 4) {
    if (first >= chunks * kChunkVectors) break;
    Ints codes[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const int chunk = (first + i) / kChunkVectors;
      codes[i] = to_ints(at(first + i) * inverses[chunk]);
      sums[chunk] += as<Vector<u32>>(codes[i]);
    }
    const auto biased = saturate_to_bytes(codes[0], codes[1], codes[2], codes[3], splat<i16>(128));
    store(bytes + first * kLanes, biased ^ 0x80);
  }
  const Ints totals =
      reduce_each([&](int chunk) { return as<Ints>(sums[chunk]); },
                  [](Ints a, Ints b) { return as<Ints>(as<Vector<u32>>(a) + as<Vector<u32>>(b)); });
  const auto starts = as<Ints>(as<Vector<u32>>(totals) * static_cast<u32>(-start_factor));
  static_assert(sizeof(ChunkScale) == 8 && offsetof(ChunkScale, start) == 4);
  store(scales, unpack<i32, 0, kLanes>(as<Ints>(scale), starts));
  store(scales + kVectorBytes, unpack<i32, 1, kLanes>(as<Ints>(scale), starts));
  return largest;
}

// Returns the bits of the largest magnitude in the row, after it is multiplied by `factor`.
[[gnu::noinline]] i32 quantize_row_by_chunk(const float* from, i64 count, float factor,
                                            const QuantizeRowsOps::ByChunk& how, u8* to) {
  Ints largest{};
  for (i64 done = 0; done < count; done += kBatchDepth) {
    const i64 depth = lesser<i64>(kBatchDepth, count - done);
    const float* batch = from + done;
    // The loop above reads two chunks at a time.
    constexpr int kReadTogether = 2 * kChunkDepth;
    alignas(64) float padded[kBatchDepth];
    if (depth % kReadTogether != 0 || factor != 1) {
      std::memset(padded + (depth - 1) / kReadTogether * kReadTogether, 0, kReadTogether * 4);
      map(batch, padded, depth, [factor](Floats value) { return value * factor; });
      batch = padded;
    }
    u8* const scales = to + how.scales_offset + done / kChunkDepth * sizeof(ChunkScale);
    const int chunks = static_cast<int>(ceil_div(depth, kChunkDepth));
    largest = greater(largest, quantize_chunks(batch, chunks, how.start_factor, to + done, scales));
  }
  return reduce(largest, [](auto a, auto b) { return greater(a, b); });
}

bool quantize_by_chunk(const Block& block, const QuantizeRowsOps::ByChunk& results) {
  bool any_boost = false;
  for (i64 row = 0; row < block.rows; ++row) {
    const auto quantize = [&](float boost) {
      return quantize_row_by_chunk(source_row(block, row), block.columns, 1 / boost, results,
                                   block.to + row * block.to_stride_bytes);
    };
    const i32 largest = quantize(1);
    const float boost = largest == 0 ? 1 : boost_for(largest);
    results.boosts[row] = boost;
    if (boost != 1) [[unlikely]] {
      quantize(boost);
      any_boost = true;
    }
  }
  return any_boost;
}

}  // namespace

const QuantizeRowsOps QuantizeRowsOps::BRISKGEMM_SIMD = {quantize_with_scale, quantize_by_row,
                                                         quantize_by_chunk};

}  // namespace briskgemm
