#include "embedding/row_loop.h"

#include "embedding/row_part.h"

namespace briskgemm {
namespace {

// Eight accumulators hide the latency of the arithmetic. Where that is a call, more than two
// would only add code.
constexpr int kMostVectors = kHasFusedMultiplyAdd ? 8 : 2;

// How many indices before its turn a row is prefetched, across the ends of bags. On Zen 5, L2 is
// best with 16 and L3 with 32. From memory, 96 narrow rows are up to twice as fast as 32, but more
// than about 12 KiB under way begin to push each other out of L1.
template <i64 kPartBytes>
i64 rows_ahead(TableReach reach) {
  constexpr i64 kRowsUnderWay = 12288 / (kPartBytes + kLineBytes / 2);
  if (reach <= TableReach::kL2) return 16;
  return lesser<i64>(kRowsUnderWay, reach == TableReach::kL3 ? 32 : 96);
}

template <class Index, class Format, int kVectors, bool kShortRow = false>
i64 run_pass(const Bags& bags, const BagPass& pass) {
  using Part = RowPart<Format, kVectors, kShortRow>;
  const Part part(bags, pass);
  const auto* indices = static_cast<const Index*>(bags.indices.data);
  const i64 ahead = lesser(rows_ahead<Part::kBytes>(pass.reach), bags.index_count);
  const Index* prefetch_end = indices;
  if (pass.reach != TableReach::kL1) prefetch_end += bags.index_count - ahead;
  if (pass.reach > TableReach::kL2 && pass.first_bag == 0) {
#pragma GCC unroll 1
    for (i64 i = 0; i < ahead; ++i) part.prefetch(indices[i]);
  }

  // The usual call needs only these two tests for each bag.
  const bool has_usual_bounds =
      bags.bounds_kind == BagBounds::kOffsets && bags.bounds.is_64_bit == bags.indices.is_64_bit;
  const Index* usual_offsets =
      has_usual_bounds ? static_cast<const Index*>(bags.bounds.data) : nullptr;
  const bool has_usual_output = part.stores_floats(bags) && !bags.takes_mean;

  const u64 index_limit = bags.index_limit;
  const i64 output_stride = bags.output_stride_bytes;
  const Index* index = indices + pass.first_position;
  u64 indices_left = bags.index_count - pass.first_position;
  const float* weight = bags.weights == nullptr ? nullptr : bags.weights + pass.first_position;
  u8* output = bags.output + pass.first_bag * output_stride +
               value_bytes(bags.output_type, pass.first_vector * kLanes);

  for (i64 bag = pass.first_bag, end_bag = pass.end_bag; bag < end_bag; ++bag) {
    i64 length = 0;
    if (usual_offsets != nullptr) [[likely]] {
      if (__builtin_sub_overflow(usual_offsets[bag + 1], usual_offsets[bag], &length)) return -1;
    } else {
      length = length_of_bag(bags, bag);
    }
    if (__builtin_sub_overflow(indices_left, static_cast<u64>(length), &indices_left)) return -1;

    Sums<kVectors> sums;
    for (const Index* end = index + length; index != end; ++index) {
      if (index < prefetch_end) [[likely]]
        part.prefetch(index[ahead]);
      const u64 row = i64{*index};
      if (row >= index_limit) [[unlikely]]
        return -1;
      part.add(row, weight, sums);
    }

    if (has_usual_output) [[likely]] {
      part.store_floats(output, sums);
    } else {
      const i64 divisor = bags.mean_divisors != nullptr ? bags.mean_divisors[bag] : length;
      part.finish(bags, divisor, output, sums);
    }
    output += output_stride;
  }
  return index - indices;
}

template <class Index, class Format, int... kIndex>
auto loop_of_size(i64 dim, i64 vectors, std::integer_sequence<int, kIndex...> /*sizes*/) {
  static constexpr decltype(RowLoop::run) kLoops[] = {run_pass<Index, Format, kIndex + 1>...};
  return dim < kLanes ? run_pass<Index, Format, 1, true> : kLoops[vectors - 1];
}

RowLoop choose_loop(const Bags& bags) {
  const i64 dim = bags.row.dim;
  i64 vectors = greater<i64>(ceil_div(dim, kLanes), 1);
  // Passes of one size waste the least where the last overlaps the one before it.
  if (vectors > kMostVectors) vectors = ceil_div(vectors, ceil_div(vectors, kMostVectors));
  const auto run = with_format(bags.row, [&]<class Format>(Format /*format*/) {
    constexpr auto kSizes = std::make_integer_sequence<int, kMostVectors>{};
    return bags.indices.is_64_bit ? loop_of_size<i64, Format>(dim, vectors, kSizes)
                                  : loop_of_size<i32, Format>(dim, vectors, kSizes);
  });
  return {run, static_cast<i32>(vectors), kLanes};
}

}  // namespace

const RowLoopOps RowLoopOps::BRISKGEMM_SIMD = {choose_loop};

}  // namespace briskgemm
