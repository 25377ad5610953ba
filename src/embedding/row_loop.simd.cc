#include "embedding/row_loop.h"

#include "embedding/row_part.h"

namespace briskgemm {
namespace {

// Eight accumulators hide the latency of the arithmetic. Where that is a call of the C library,
// more than two would only add code.
constexpr int kMostVectors = kHasFusedMultiplyAdd ? 8 : 2;

// How many indices before its turn a row is prefetched, across the ends of bags. On Zen 5, L2 wants
// about 16. Memory wants about 12 KiB under way: 96 narrow rows are twice as fast as 32, while more
// than 32 rows of 256 bytes push each other out of L1.
template <i64 kPartBytes>
i64 rows_ahead(TableReach reach) {
  constexpr i64 kRowsUnderWay = 12288 / (kPartBytes + kLineBytes / 2);
  return reach == TableReach::kFarther ? lesser<i64>(kRowsUnderWay, 96) : 16;
}

// Negative for a bag that has no length.
[[gnu::always_inline]] inline i64 difference_of_offsets(Integers offsets, i64 bag) {
  i64 length = 0;
  if (__builtin_sub_overflow(integer_at(offsets, bag + 1), integer_at(offsets, bag), &length))
      [[unlikely]] {
    return -1;
  }
  return length;
}

[[gnu::always_inline]] inline i64 length_of_bag(const Bags& bags, i64 bag) {
  if (bags.bounds_kind == BagBounds::kOffsets) [[likely]]
    return difference_of_offsets(bags.bounds, bag);
  return bags.bounds_kind == BagBounds::kLengths ? integer_at(bags.bounds, bag) : 1;
}

// What row_of_unusual_index() gives in place of a row. All that is less is bad too.
constexpr i64 kSkipped = -1;
constexpr i64 kBad = -2;

// For an index that is out of range, or that `row_of_index` translates.
[[gnu::always_inline]] inline i64 row_of_unusual_index(const Bags& bags, i64 index) {
  if (static_cast<u64>(index) >= static_cast<u64>(bags.index_limit)) [[unlikely]] {
    return index == -1 && bags.skips_index_minus_one ? kSkipped : kBad;
  }
  const i64 row = bags.row_of_index[index];
  return bags.table == nullptr && row >= 0 ? kBad : row;
}

// The row to prefetch for the index at `index`, which may yet prove bad. Its low 32 bits are enough
// for a hint, and are read in the same way for both widths.
[[gnu::always_inline]] inline u64 likely_row(const Bags& bags, const u8* index) {
  const auto low_bits = load<u32>(index);
  if (bags.row_of_index == nullptr) return low_bits;
  return low_bits < bags.index_limit ? greater(bags.row_of_index[low_bits], 0) : 0;
}

// Most calls are plain sums of floats, with indices and offsets of one type. For those the loop is
// compiled again with these options as constants, which halves its cost for each bag.
enum class Options : u8 { kAny, kPlain32, kPlain64 };

Options options_of(const Bags& bags) {
  const bool is_plain =
      bags.row_of_index == nullptr && !bags.skips_index_minus_one &&
      bags.bounds_kind == BagBounds::kOffsets && bags.bounds.is_64_bit == bags.indices.is_64_bit &&
      bags.weights == nullptr && !bags.takes_mean && bags.output_type == RowType::kFloat32 &&
      bags.row.dim * bits_per_value(bags.row.type) % 8 == 0;
  if (!is_plain) return Options::kAny;
  return bags.indices.is_64_bit ? Options::kPlain64 : Options::kPlain32;
}

// Changes nothing, but tells the compiler what options_of() found.
template <Options kOptions>
[[gnu::always_inline]] inline Bags with_constant_options(Bags bags) {
  if constexpr (kOptions != Options::kAny) {
    bags.row_of_index = nullptr;
    bags.skips_index_minus_one = false;
    bags.bounds_kind = BagBounds::kOffsets;
    bags.bounds.is_64_bit = kOptions == Options::kPlain64;
    bags.indices.is_64_bit = kOptions == Options::kPlain64;
    bags.weights = nullptr;
    bags.weights_are_positional = false;
    bags.takes_mean = false;
    bags.output_type = RowType::kFloat32;
  }
  return bags;
}

template <class Format, Options kOptions, int kVectors, bool kShortRow = false>
i64 run_pass(const Bags& given_bags, const Pass& given_pass) {
  const Bags bags = with_constant_options<kOptions>(given_bags);
  const Pass pass = given_pass;
  using Part = RowPart<Format, kVectors, kShortRow>;
  const Part part(bags, pass);
  const i64 index_bytes = bags.indices.is_64_bit ? 8 : 4;
  const auto* indices = static_cast<const u8*>(bags.indices.data);

  const i64 ahead = lesser(rows_ahead<Part::kBytes>(pass.reach), bags.index_count);
  const i64 bytes_ahead = ahead * index_bytes;
  const u8* prefetch_end = indices;
  if (pass.reach != TableReach::kL1) prefetch_end += (bags.index_count - ahead) * index_bytes;
  if (pass.reach == TableReach::kFarther && pass.first_bag == 0) {
#pragma GCC unroll 1
    for (i64 i = 0; i < bytes_ahead; i += index_bytes) part.prefetch(likely_row(bags, indices + i));
  }

  // Plain indices are the numbers of their rows. Others fail both of these tests.
  const bool indices_are_plain = bags.row_of_index == nullptr;
  const u64 plain_limit = indices_are_plain ? bags.index_limit : 0;
  const u8* plain_prefetch_end = indices_are_plain ? prefetch_end : indices;
  const bool bags_are_plain =
      kOptions != Options::kAny ||
      (part.stores_whole_floats(bags) && !bags.takes_mean && !bags.weights_are_positional);

  const u8* index = indices + pass.first_position * index_bytes;
  u64 indices_left = bags.index_count - pass.first_position;
  const float* weight = bags.weights;
  if (weight != nullptr && !bags.weights_are_positional) weight += pass.first_position;
  u8* output = bags.output + pass.first_bag * bags.output_stride_bytes +
               value_bytes(bags.output_type, pass.first_vector * kLanes);

  for (i64 bag = pass.first_bag; bag < pass.end_bag; ++bag) {
    const i64 length = length_of_bag(bags, bag);
    if (static_cast<u64>(length) > indices_left) return -1;
    indices_left -= length;

    Sums<kVectors> sums;
    for (const u8* end = index + length * index_bytes; index != end; index += index_bytes) {
      if (index < plain_prefetch_end) [[likely]]
        part.prefetch(load<u32>(index + bytes_ahead));
      i64 row = integer_at({index, index_bytes == 8}, 0);
      if (static_cast<u64>(row) >= plain_limit) [[unlikely]] {
        if (kOptions != Options::kAny) return -1;
        if (index < prefetch_end) part.prefetch(likely_row(bags, index + bytes_ahead));
        row = row_of_unusual_index(bags, row);
        if (row < kSkipped) return -1;
        if (row == kSkipped) {
          if (weight != nullptr) ++weight;
          continue;
        }
      }
      part.add(row, weight, sums);
    }

    if (!bags_are_plain) [[unlikely]] {
      if (bags.weights_are_positional) weight = bags.weights;
      if (bags.takes_mean && length > 0) {
        const float reciprocal = 1.0F / static_cast<float>(length);
        sums.for_each([&](int /*i*/, Floats& sum) { sum *= reciprocal; });
      }
      if (!part.stores_whole_floats(bags)) {
        part.store_as(bags.output_type, output, sums);
        output += bags.output_stride_bytes;
        continue;
      }
    }
    part.store_whole_floats(output, sums);
    output += bags.output_stride_bytes;
  }
  return bags.index_count - static_cast<i64>(indices_left);
}

template <class Format, Options kOptions, int... kIndex>
auto loop_of_size(i64 vectors, std::integer_sequence<int, kIndex...> /*indices*/) {
  static constexpr decltype(RowLoop::run) kLoops[] = {run_pass<Format, kOptions, kIndex + 1>...};
  return kLoops[vectors - 1];
}

template <class Format>
auto loop_of_format(const Bags& bags, i64 vectors) {
  if (bags.row.dim < kLanes) return run_pass<Format, Options::kAny, 1, true>;
  constexpr auto kSizes = std::make_integer_sequence<int, kMostVectors>{};
  if constexpr (kHasFusedMultiplyAdd) {
    const Options options = options_of(bags);
    if (options == Options::kPlain64)
      return loop_of_size<Format, Options::kPlain64>(vectors, kSizes);
    if (options == Options::kPlain32)
      return loop_of_size<Format, Options::kPlain32>(vectors, kSizes);
  }
  return loop_of_size<Format, Options::kAny>(vectors, kSizes);
}

RowLoop choose_loop(const Bags& bags) {
  const i64 row_vectors = ceil_div(bags.row.dim, kLanes);
  // Passes of one size waste the least where the last overlaps the one before it.
  const i64 passes = ceil_div(row_vectors, kMostVectors);
  const i64 pass_vectors = passes <= 1 ? row_vectors : ceil_div(row_vectors, passes);
  const auto run = with_format(bags.row, [&]<class Format>(Format /*format*/) {
    return loop_of_format<Format>(bags, pass_vectors);
  });
  return {run, row_vectors, pass_vectors};
}

}  // namespace

const RowLoopOps RowLoopOps::BRISKGEMM_SIMD = {choose_loop};

}  // namespace briskgemm
