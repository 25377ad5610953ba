// Loops that the compiler vectorizes. Each gathers the signs of numbers that must not be negative.
#include "embedding/index_checks.h"

#include <type_traits>

#include "simd/vector.h"

namespace briskgemm {
namespace {

// Whether 0 <= low(i) <= high(i) for each i.
template <class Integer, class Low, class High>
bool all_in_order(i64 count, Low low, High high) {
  using Unsigned = std::make_unsigned_t<Integer>;
  Unsigned signs = 0;
  for (i64 i = 0; i < count; ++i) {
    const auto lower = static_cast<Unsigned>(low(i));
    const auto higher = static_cast<Unsigned>(high(i));
    signs |= lower | higher | (higher - lower);
  }
  return static_cast<Integer>(signs) >= 0;
}

template <class Index>
bool all_at_most(const Index* indices, i64 count, Index most) {
  return all_in_order<Index>(
      count, [=](i64 i) { return indices[i]; }, [=](i64 /*i*/) { return most; });
}

bool indices_are_below(Integers indices, i64 count, i64 limit) {
  if (indices.is_64_bit)
    return all_at_most(static_cast<const i64*>(indices.data), count, limit - 1);
  const auto most = static_cast<i32>(lesser<i64>(limit - 1, INT32_MAX));
  return all_at_most(static_cast<const i32*>(indices.data), count, most);
}

template <class Offset>
bool is_rising(const Offset* offsets, i64 count) {
  return all_in_order<Offset>(
      count - 1, [=](i64 i) { return offsets[i]; }, [=](i64 i) { return offsets[i + 1]; });
}

bool offsets_never_fall(Integers offsets, i64 count) {
  if (offsets.is_64_bit) return is_rising(static_cast<const i64*>(offsets.data), count);
  return is_rising(static_cast<const i32*>(offsets.data), count);
}

}  // namespace

const IndexCheckOps IndexCheckOps::BRISKGEMM_SIMD = {indices_are_below, offsets_never_fall};

}  // namespace briskgemm
