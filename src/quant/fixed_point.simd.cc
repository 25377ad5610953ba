#include "quant/fixed_point.h"

#include "briskgemm/detail/fixed_point.h"
#include "simd/multiply.h"
#include "simd/saturate.h"

namespace briskgemm {
namespace {

template <class T>
[[gnu::noinline]] void requantize_in_64_bits(const i32* from, T* to, i64 count,
                                             const FixedPointGrid& shared) {
  const FixedPointGrid grid = shared;  // A copy, which the stores can't alias.
  for (i64 i = 0; i < count; ++i) {
    const i64 step =
        detail::multiply_and_shift(from[i], grid.multiplier, grid.right_shift) + grid.zero_point;
    to[i] = static_cast<T>(lesser(greater(step, grid.lowest), grid.highest));
  }
}

// Only the products need 64 bits, if every result can be made to fit 32. From a shift of 32 on it
// always does. Below that the sums are limited first, to a size at which they all saturate anyway.
template <class T>
void requantize_array(const i32* from, T* to, i64 count, const FixedPointGrid& grid) {
  const int shift = grid.right_shift;
  const i64 least = greater<i64>(grid.lowest - grid.zero_point, INT32_MIN);
  const i64 most = lesser<i64>(grid.highest - grid.zero_point, INT32_MAX);
  const i64 reached_at_limit = greater<i64>(grid.multiplier, -i64{grid.multiplier}) / 2;
  const bool fits = shift >= 32 || reached_at_limit > greater(-least, most);
  if (shift < 1 || shift > 62 || least > most || !fits) {
    return requantize_in_64_bits(from, to, count, grid);
  }
  const i32 largest_sum = shift >= 32 ? INT32_MAX : 1 << (shift - 1);
  const Ints sums_from = splat(shift >= 32 ? INT32_MIN : -largest_sum);
  const Ints sums_to = splat(largest_sum);
  const Ints steps_from = splat(static_cast<i32>(least));
  const Ints steps_to = splat(static_cast<i32>(most));
  const int wide_shift = lesser(shift, 32);
  const u64 half = u64{1} << (shift - 1);
  const i32 multiplier = grid.multiplier;
  const i32 zero_point = grid.zero_point;
  const auto steps_of = [=](Ints sums) {
    const Ints limited = lesser(greater(sums, sums_from), sums_to);
    const Ints steps = multiply_add_shift(limited, multiplier, half, wide_shift);
    return lesser(steps >> (shift - wide_shift), steps_to);
  };

  // Bytes are narrowed faster four vectors at a time, which also limits them from below.
  i64 done = 0;
  if (sizeof(T) == 1 && least <= 0 && most >= 0) {
    const Vector<i16> offset = splat(static_cast<i16>(-least));
    const Vector<u8> lowest = splat(static_cast<u8>(grid.lowest));
    const auto at = [&](int vector) { return steps_of(load<Ints>(from + done + vector * kLanes)); };
    for (; done + kVectorBytes <= count; done += kVectorBytes) {
      store(to + done, saturate_to_bytes(at(0), at(1), at(2), at(3), offset) + lowest);
    }
    // A whole last vector that overlaps the finished part is faster than a partial one.
    if (done > 0) done = lesser(done, count - kLanes);
  }
  map(from + done, to + done, count - done,
      [=](Ints sums) { return narrow<T>(greater(steps_of(sums), steps_from) + zero_point); });
}

void requantize_any(const i32* from, void* to, i64 count, const FixedPointGrid& grid, int bytes) {
  if (bytes == 1) return requantize_array(from, static_cast<u8*>(to), count, grid);
  if (bytes == 2) return requantize_array(from, static_cast<u16*>(to), count, grid);
  requantize_array(from, static_cast<i32*>(to), count, grid);
}

}  // namespace

const FixedPointOps FixedPointOps::BRISKGEMM_SIMD = {requantize_any};

}  // namespace briskgemm
