// A stable sort of integer keys with their values.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "fbgemm/FbgemmBuild.h"

namespace briskgemm::detail {

/// The buffers of radix_sort_parallel, each with the bytes of one element.
struct SortBuffer {
  const void* data;
  std::size_t element_bytes;
};

/// Refuses a negative count, null buffers and buffers that overlap.
FBGEMM_API void check_sort_buffers(const std::array<SortBuffer, 4>& buffers, std::int64_t count);

template <typename K, typename V>
class RadixSort {
 public:
  using Buffers = std::pair<K*, V*>;

  RadixSort(std::int64_t count, bool is_signed)
      : count_(count), sign_bit_(is_signed ? Bits{1} << (kBits - 1) : 0) {}

  /// Sorts what `from` holds, and returns whichever of the two then holds it.
  Buffers operator()(Buffers from, Buffers spare) const {
    // Insertion wins while clearing and summing 256 counts would be most of the work.
    constexpr std::int64_t kFewestForCounting = 16;
    if (count_ < kFewestForCounting) return by_insertion(from);
    Counts counts{};
    Bits differing = 0;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count_; ++i) {
      ++counts[byte_at(from.first[i], 0)];
      differing |= from.first[i] ^ from.first[0];
    }
    if (differing == 0) return from;
    // Each pass counts for the next, which is on the next byte that is not the same in all keys.
    for (unsigned shift = 0; shift < kBits;) {
      unsigned next_shift = shift + 8;
      while (next_shift < kBits && (differing >> next_shift & 0xff) == 0) next_shift += 8;
      if (next_shift < kBits) {
        by_byte<true>(shift, next_shift, counts, from, spare);
      } else {
        by_byte<false>(shift, next_shift, counts, from, spare);
      }
      std::swap(from, spare);
      shift = next_shift;
    }
    return from;
  }

 private:
  using Bits = std::make_unsigned_t<K>;
  using Counts = std::array<std::int64_t, 256>;
  static constexpr unsigned kBits = 8 * sizeof(K);

  static unsigned byte_at(K key, unsigned shift) { return static_cast<Bits>(key) >> shift & 0xff; }

  /// The bits of a key, changed so that they ascend with it.
  Bits rank(K key) const { return static_cast<Bits>(key) ^ sign_bit_; }

  Buffers by_insertion(Buffers buffers) const {
    const auto [keys, values] = buffers;
    for (std::int64_t i = 1; i < count_; ++i) {
      const K key = keys[i];
      const V value = values[i];
      std::int64_t place = i;
      while (place > 0 && rank(keys[place - 1]) > rank(key)) {
        keys[place] = keys[place - 1];
        values[place] = values[place - 1];
        --place;
      }
      keys[place] = key;
      values[place] = value;
    }
    return buffers;
  }

  /// `counts` comes with those of the byte at `shift`, and leaves with those at `next_shift`.
  template <bool kCountsNext>
  void by_byte(unsigned shift, unsigned next_shift, Counts& counts, Buffers from,
               Buffers to) const {
    const unsigned flip = sign_bit_ >> shift & 0xff;
    Counts places;
    std::int64_t start = 0;
#pragma GCC unroll 4
    for (unsigned byte = 0; byte < 256; ++byte) {
      places[byte ^ flip] = start;
      start += counts[byte ^ flip];
    }
    if constexpr (kCountsNext) counts = {};
    const std::int64_t count = count_;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      const K key = from.first[i];
      const std::int64_t place = places[byte_at(key, shift)]++;
      to.first[place] = key;
      to.second[place] = from.second[i];
      if constexpr (kCountsNext) ++counts[byte_at(key, next_shift)];
    }
  }

  std::int64_t count_;
  Bits sign_bit_;
};

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

/// Sorts keys with their values, ascending and stably, on the calling thread. Both pairs of buffers
/// may be overwritten, and the result points to the pair that is sorted.
///
/// The keys themselves decide how many passes that takes, so `max_value` is not needed, and a wrong
/// one does no harm. With `maybe_with_neg_vals`, unsigned keys are read as signed.
template <typename K, typename V>
std::pair<K*, V*> radix_sort_parallel(K* inp_key_buf, V* inp_value_buf, K* tmp_key_buf,
                                      V* tmp_value_buf, std::int64_t elements_count,
                                      [[maybe_unused]] std::int64_t max_value,
                                      bool maybe_with_neg_vals = false) {
  static_assert(std::is_integral_v<K>, "the keys are integers");
  briskgemm::detail::check_sort_buffers({{{inp_key_buf, sizeof(K)},
                                          {inp_value_buf, sizeof(V)},
                                          {tmp_key_buf, sizeof(K)},
                                          {tmp_value_buf, sizeof(V)}}},
                                        elements_count);
  const briskgemm::detail::RadixSort<K, V> sort(elements_count,
                                                std::is_signed_v<K> || maybe_with_neg_vals);
  return sort({inp_key_buf, inp_value_buf}, {tmp_key_buf, tmp_value_buf});
}

/// False: the library starts no threads.
inline bool is_radix_sort_accelerated_with_openmp() { return false; }

}  // namespace brisk
}  // namespace fbgemm
