// The entry points of fbgemm/QuantUtils.h: checks, a thread id's share, and the choice of a loop.
#include "quant/quantize.h"

#include <cmath>
#include <vector>

#include "fbgemm/QuantUtils.h"
#include "fbgemm/check_arrays.h"
#include "kernel/target.h"
#include "quant/fixed_point.h"
#include "simd/in_default_environment.h"

namespace briskgemm::detail {
namespace {

float checked_inverse(const char* where, float scale) {
  pin(scale);  // Keeps the division inside the caller's DefaultFloatEnvironment.
  const float inverse = 1.0F / scale;
  if (!std::isfinite(scale) || !std::isfinite(inverse)) {
    fail(where, ": scale is ", scale, ", but it and its reciprocal must be finite");
  }
  return inverse;
}

Grid checked_grid(const char* where, float multiplier, QuantizeParams how) {
  check_between(where, "precision", how.precision, 1, 8 * how.type.bytes);
  const i64 steps = i64{1} << how.precision;
  const i64 lowest = how.type.is_signed ? -steps / 2 : 0;
  return {multiplier, how.zero_point, lowest, lowest + steps - 1};
}

Grid quantizing_grid(const char* where, QuantizeParams how) {
  return checked_grid(where, checked_inverse(where, how.scale), how);
}

Grid requantizing_grid(QuantizeParams how) {
  if (!std::isfinite(how.scale)) {
    fail("Requantize: real_multiplier is ", how.scale, ", but must be finite");
  }
  return checked_grid("Requantize", how.scale, how);
}

i64 step_of(float value, const Grid& grid) {
  return static_cast<i64>(nearest_step(value * grid.multiplier, grid.zero_point,
                                       static_cast<double>(grid.lowest),
                                       static_cast<double>(grid.highest)));
}

struct Share {
  const void* from;
  void* to;
  i64 count;
};

[[gnu::always_inline]] inline Share checked_share(const char* where, const Elementwise& arrays,
                                                  int from_bytes, int to_bytes) {
  check_arrays(where, {"src", arrays.src, from_bytes}, {"dst", arrays.dst, to_bytes}, "len",
               arrays.len);
  check_thread(where, arrays.thread_id, arrays.num_threads);
  if (arrays.num_threads == 1) return {arrays.src, arrays.dst, arrays.len};
  i64 start = 0;
  i64 end = 0;
  fbgemm::fbgemmPartition1D(arrays.thread_id, arrays.num_threads, arrays.len, start, end);
  return {static_cast<const u8*>(arrays.src) + start * from_bytes,
          static_cast<u8*>(arrays.dst) + start * to_bytes, end - start};
}

}  // namespace

i64 quantize(float src, QuantizeParams how) {
  return in_default_environment(
      [&](float value) { return step_of(value, quantizing_grid("Quantize", how)); }, src);
}

i64 requantize(i32 src, QuantizeParams how) {
  const Grid grid = requantizing_grid(how);
  return in_default_environment([&](i32 sum) { return step_of(static_cast<float>(sum), grid); },
                                src);
}

float dequantize(i64 src, QuantizeParams how) {
  return in_default_environment([&](i64 steps) { return static_cast<float>(steps) * how.scale; },
                                src - how.zero_point);
}

void quantize(const Elementwise& arrays, QuantizeParams how) {
  const DefaultFloatEnvironment environment;
  const Grid grid = quantizing_grid("Quantize", how);
  const Share share = checked_share("Quantize", arrays, 4, how.type.bytes);
  simd_ops<QuantizeOps>().quantize(static_cast<const float*>(share.from), share.to, share.count,
                                   grid, how.type.bytes);
}

void requantize(const Elementwise& arrays, QuantizeParams how) {
  const DefaultFloatEnvironment environment;
  const Grid grid = requantizing_grid(how);
  const Share share = checked_share("Requantize", arrays, 4, how.type.bytes);
  simd_ops<QuantizeOps>().requantize(static_cast<const i32*>(share.from), share.to, share.count,
                                     grid, how.type.bytes);
}

void dequantize(const Elementwise& arrays, QuantizeParams how) {
  const DefaultFloatEnvironment environment;
  const Share share = checked_share("Dequantize", arrays, how.type.bytes, 4);
  simd_ops<QuantizeOps>().dequantize(share.from, static_cast<float*>(share.to), share.count,
                                     how.scale, how.zero_point, how.type);
}

void quantize_and_dequantize(const Elementwise& arrays, QuantizeParams how) {
  const DefaultFloatEnvironment environment;
  constexpr const char* kWhere = "FusedQuantizeDequantize";
  const Grid grid = quantizing_grid(kWhere, how);
  const Share share = checked_share(kWhere, arrays, 4, 4);
  simd_ops<QuantizeOps>().round_trip(static_cast<const float*>(share.from),
                                     static_cast<float*>(share.to), share.count, grid, how.scale);
}

void requantize_fixed_point(const Elementwise& arrays, QuantizeParams how, i32 multiplier,
                            int right_shift) {
  constexpr const char* kWhere = "RequantizeFixedPoint";
  if (right_shift < 0) refuse_shift(kWhere, right_shift);
  const Grid bounds = checked_grid(kWhere, 1, how);
  const Share share = checked_share(kWhere, arrays, 4, how.type.bytes);
  const FixedPointGrid grid{.multiplier = multiplier,
                            .right_shift = right_shift,
                            .zero_point = how.zero_point,
                            .lowest = bounds.lowest,
                            .highest = bounds.highest};
  simd_ops<FixedPointOps>().requantize(static_cast<const i32*>(share.from), share.to, share.count,
                                       grid, how.type.bytes);
}

void refuse_shift(const char* where, int right_shift) {
  fail(where, ": right_shift is ", right_shift, ", but must be at least 0");
}

void refuse_precision(const char* where, int precision, bool is_signed) {
  fail(where, ": the precision is ", precision, is_signed ? " signed" : " unsigned",
       " bits, but must be at least 1 and fit the type of the result");
}

void quantize_groupwise(const float* src, int K, int C, int X, int G, bool channels_last,
                        const float* scales, const i32* zero_points, void* dst, IntegerType type) {
  const DefaultFloatEnvironment environment;
  constexpr const char* kWhere = "QuantizeGroupwise";
  check_at_least(kWhere, "K", K, 0);
  check_at_least(kWhere, "C", C, 0);
  check_at_least(kWhere, "X", X, 0);
  check_at_least(kWhere, "G", G, 1);
  if (C % G != 0) fail(kWhere, ": G is ", G, ", but must divide C, which is ", C);
  if (K == 0 || C == 0 || X == 0) return;
  check_between(kWhere, "K x C", i64{K} * C, 0, INT64_MAX / X);
  check_arrays(kWhere, {"src", src, 4}, {"dst", dst, type.bytes}, "K x C x X", i64{K} * C * X);
  check_not_null(kWhere, "scales", scales);
  check_not_null(kWhere, "zero_points", zero_points);

  // In either layout the tensor is a series of rows, each made of one run from every group.
  const i64 rows = channels_last ? i64{K} * X : K;
  const i64 run = channels_last ? C / G : i64{C / G} * X;
  // A short run would waste most of a vector, so then every element of a row gets its own entry.
  constexpr i64 kLongRun = 16;
  const i64 copies = run < kLongRun ? run : 1;
  std::vector<float> multipliers;
  std::vector<i32> offsets;
  for (int g = 0; g < G; ++g) {
    multipliers.insert(multipliers.end(), copies, checked_inverse(kWhere, scales[g]));
    offsets.insert(offsets.end(), copies, zero_points[g]);
  }

  const QuantizeOps& ops = simd_ops<QuantizeOps>();
  Grid grid = checked_grid(kWhere, 1, {1, 0, 8 * type.bytes, type});
  for (i64 row = 0; row < rows; ++row) {
    const float* in = src + row * G * run;
    u8* out = static_cast<u8*>(dst) + row * G * run * type.bytes;
    if (run < kLongRun) {
      ops.quantize_each(in, out, G * run, multipliers.data(), offsets.data(), grid, type.bytes);
      continue;
    }
    for (int g = 0; g < G; ++g) {
      grid.multiplier = multipliers[g];
      grid.zero_point = offsets[g];
      ops.quantize(in + g * run, out + g * run * type.bytes, run, grid, type.bytes);
    }
  }
}

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

float TensorQuantizationParams::Min() const { return Dequantize(0, *this); }

float TensorQuantizationParams::Max() const {
  briskgemm::check_between("TensorQuantizationParams::Max", "precision", precision, 1, 32);
  return Dequantize((std::int64_t{1} << precision) - 1, *this);
}

void FindMinMax(const float* m, float* min, float* max, std::int64_t len) {
  briskgemm::check_not_null(__func__, "min", min);
  briskgemm::check_not_null(__func__, "max", max);
  if (len <= 0) {
    *min = *max = 0;
    return;
  }
  briskgemm::check_not_null(__func__, "m", m);
  briskgemm::simd_ops<briskgemm::QuantizeOps>().min_max(m, len, min, max);
}

}  // namespace brisk
}  // namespace fbgemm
