// The arithmetic of one pass of the row loop, for row_loop.simd.cc: which columns it covers, and
// how it prefetches a row, adds it up and stores the sums.
#pragma once

#include "embedding/row_lanes.h"
#include "embedding/row_loop.h"
#include "simd/opaque.h"
#include "simd/prefetch.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// The accumulators of one pass over one bag.
template <int kVectors>
class Sums {
 public:
  // Calls visit(i, accumulator i), with i as a constant so that they all stay in registers.
  template <class Visit>
  [[gnu::always_inline]] void for_each(Visit visit) {
    for_each(visit, std::make_integer_sequence<int, kVectors>{});
  }

 private:
  template <class Visit, int... kIndex>
  [[gnu::always_inline]] void for_each(Visit visit, std::integer_sequence<int, kIndex...> /*all*/) {
    (visit(kIndex, vectors_[kIndex]), ...);
  }

  Floats vectors_[kVectors] = {};
};

// Stores sums that are not whole vectors of floats. It is out of line, so that each loop doesn't
// carry a copy.
[[gnu::noinline]] inline void store_any(RowType type, u8* output, const Floats* sums, int vectors,
                                        i64 last_vector_column, i64 last_vector_values) {
  for (int i = 0; i + 1 < vectors; ++i) store_values(type, output, i * kLanes, sums[i], kLanes);
  store_values(type, output, last_vector_column, sums[vectors - 1], last_vector_values);
}

// A pass's vectors follow each other, except that the row's last one is moved back to end with the
// row, so that every load is whole. A short row is one that doesn't fill a vector.
template <class Format, int kVectors, bool kShortRow>
class RowPart {
 public:
  static constexpr i64 kBytes = kVectors * Format::kStepBytes;

  [[gnu::always_inline]] RowPart(const Bags& bags, const BagPass& pass) {
    const RowLayout& row = bags.row;
    const i64 first_column = pass.first_vector * kLanes;
    // A vector starts on a byte, so the last one may reach a few codes past the row's end.
    const i64 columns_left = round_up(row.dim, ceil_div(8, Format::kBits)) - first_column;
    last_vector_column_ = kShortRow ? 0 : lesser<i64>(kVectors * kLanes, columns_left) - kLanes;
    last_vector_values_ = lesser<i64>(kLanes, row.dim - first_column - last_vector_column_);

    const i64 first_byte = row.values_offset + pass.first_vector * Format::kStepBytes;
    first_row_ = opaque(reinterpret_cast<std::uintptr_t>(bags.table) + first_byte);
    stride_ = bags.row_stride_bytes;
    last_vector_offset_ = opaque(value_bytes(Format::kType, last_vector_column_));
    pair_offset_ = opaque(row.pair_offset - first_byte);

    if constexpr (has_codes(Format::kType)) {
      // A pair that follows the part closely brings the part's last line with it.
      prefetches_more_ = pair_offset_ < 0 || pair_offset_ > kBytes;
    } else {
      starts_line_ = (first_row_ | stride_) % kLineBytes == 0;
      // From L2, the loop is short of load slots, and runs 10% faster if it prefetches only every
      // other line (64 floats a row, on Zen 5).
      prefetches_more_ = pass.reach > TableReach::kL2 || !starts_line_;
    }
  }

  // The row need not exist.
  [[gnu::always_inline]] void prefetch(u64 row) const {
    const u64 start = start_of(row);
    const u64 last_byte = start + last_vector_offset_ + Format::kStepBytes - 1;
    if constexpr (has_codes(Format::kType)) {
      prefetch_lines<0, kLineBytes>(start);
      prefetch_line(start + pair_offset_ + Format::kPairBytes - 1);
      if (prefetches_more_) [[unlikely]]
        prefetch_line(last_byte);
    } else {
      prefetch_lines<0, 2 * kLineBytes>(start);
      if (prefetches_more_) [[unlikely]] {
        prefetch_lines<kLineBytes, 2 * kLineBytes>(start);
        if (!starts_line_) prefetch_line(last_byte);
      }
    }
  }

  // `weight` is null, or else moves on to the next.
  [[gnu::always_inline]] void add(u64 row, const float*& weight, Sums<kVectors>& sums) const {
    const auto* start = reinterpret_cast<const u8*>(start_of(row));
    if constexpr (has_codes(Format::kType)) {
      const SplatPair pair = Format::load_pair(start + pair_offset_);
      Floats scale = opaque(pair.first);
      Floats bias = opaque(pair.second);
      if (weight != nullptr) [[unlikely]] {
        scale *= *weight;
        bias *= *weight;
        ++weight;
      }
      sums.for_each([&](int i, Floats& sum) {
        sum = fused_multiply_add(scale, load_vector(start, i), sum + bias);
      });
    } else if (weight != nullptr) [[unlikely]] {
      // Or g++ would load the whole row before this branch, and run out of registers.
      add_scaled(reinterpret_cast<const u8*>(opaque(start_of(row))), splat(*weight), sums);
      ++weight;
    } else if constexpr (Format::kType == RowType::kFloat16 && kVectors > 4) {
      // Zen 5 converts halves on the pipes that add, and takes 0.8 cycles a vector this way,
      // not 1.1.
      add_scaled(start, splat(1.0F), sums);
    } else {
      sums.for_each([&](int i, Floats& sum) { sum += load_vector(start, i); });
    }
  }

  // Whether store_floats() serves. It doesn't if the last vector has codes from past the row's end.
  [[gnu::always_inline]] bool stores_floats(const Bags& bags) const {
    return bags.output_type == RowType::kFloat32 && (kShortRow || last_vector_values_ == kLanes);
  }

  // `output` is where the part's first column goes.
  [[gnu::always_inline]] void store_floats(u8* output, Sums<kVectors>& sums) const {
    sums.for_each([&](int i, Floats& sum) {
      const Floats values = Format::in_row_order(sum);
      if (kShortRow) return store_first(output, values, last_vector_values_ * 4);
      store(output + (i + 1 < kVectors ? i * kLanes : last_vector_column_) * 4, values);
    });
  }

  // Ends a bag in any way that `bags` may ask for.
  [[gnu::always_inline]] void finish(const Bags& bags, i64 length, u8* output,
                                     Sums<kVectors>& sums) const {
    if (bags.takes_mean && length > 0) {
      const float reciprocal = 1.0F / static_cast<float>(length);
      sums.for_each([&](int /*i*/, Floats& sum) { sum *= reciprocal; });
    }
    if (stores_floats(bags)) return store_floats(output, sums);
    Floats in_memory[kVectors];
    sums.for_each([&](int i, Floats& sum) { in_memory[i] = Format::in_row_order(sum); });
    store_any(bags.output_type, output, in_memory, kVectors, last_vector_column_,
              last_vector_values_);
  }

 private:
  [[gnu::always_inline]] u64 start_of(u64 row) const { return opaque(first_row_ + row * stride_); }

  template <i64 kFirst, i64 kStep>
  [[gnu::always_inline]] static void prefetch_lines(u64 start) {
    if constexpr (kFirst < kBytes) {
      prefetch_line(start + kFirst);
      prefetch_lines<kFirst + kStep, kStep>(start);
    }
  }

  [[gnu::always_inline]] Floats load_vector(const u8* start, int i) const {
    if (kShortRow) return Format::load_first_values(start, last_vector_values_);
    return Format::load_values(start +
                               (i + 1 < kVectors ? i * Format::kStepBytes : last_vector_offset_));
  }

  [[gnu::always_inline]] void add_scaled(const u8* start, Floats factor,
                                         Sums<kVectors>& sums) const {
    sums.for_each(
        [&](int i, Floats& sum) { sum = fused_multiply_add(factor, load_vector(start, i), sum); });
  }

  u64 first_row_;  // The address of the part in row 0.
  u64 stride_;
  // These count from the start of the part.
  i64 last_vector_column_;
  i64 last_vector_offset_;
  i64 pair_offset_;
  i64 last_vector_values_;  // How many of its lanes belong to the row.
  bool starts_line_ = false;
  bool prefetches_more_;
};

}  // namespace
}  // namespace briskgemm
