#include "embedding/plain_bags.h"

#include <algorithm>
#include <array>
#include <new>

#include "embedding/index_checks.h"
#include "kernel/target.h"
#include "os/scratch.h"

namespace briskgemm {
namespace {

// A group ends with the bag that brings it to either number. The rewritten arrays then stay in L1,
// and yet prefetching seldom starts afresh.
constexpr i64 kGroupIndices = 1024;
constexpr i64 kGroupBags = 256;

class Rewriter {
 public:
  explicit Rewriter(const Bags& bags) : bags_(bags) {}

  bool sum_all(bool (*sum_plain)(const Bags& group)) {
    while (bag_ < bags_.bag_count) {
      i64 index_count = 0;
      const i64 bag_count = measure_group(index_count);
      if (bag_count == 0) return false;
      const Scratch scratch(index_count * i64{sizeof(i64) + sizeof(float)});
      auto* rows = scratch.get<i64>();
      auto* weights =
          bags_.weights == nullptr ? nullptr : reinterpret_cast<float*>(rows + index_count);
      const i64 good_bags = rewrite(bag_count, rows, weights);
      // The row loop refuses what `row_of_index` has below -1.
      if (!sum_plain(plain_group(good_bags, rows, weights)) || good_bags < bag_count) return false;
      bag_ += bag_count;
      position_ += index_count;
    }
    return position_ == bags_.index_count;
  }

 private:
  // Fills `lengths_`, and returns the number of bags. The group ends before a bad length.
  i64 measure_group(i64& index_count) {
    const i64 most_bags = std::min(kGroupBags, bags_.bag_count - bag_);
    i64 count = 0;
    while (count < most_bags && index_count < kGroupIndices) {
      const i64 length = length_of_bag(bags_, bag_ + count);
      if (length < 0 || length > bags_.index_count - position_ - index_count) break;
      lengths_[count] = length;
      index_count += length;
      ++count;
    }
    return count;
  }

  // Fills `offsets_` too. Returns the number of bags before the first that has a bad index.
  i64 rewrite(i64 bag_count, i64* rows, float* weights) {
    const auto rewrite_from = [&](const auto* indices) {
      if (bags_.row_of_index == nullptr)
        return rewrite(indices, [](i64 index) { return index; }, bag_count, rows, weights);
      const auto look_up = [table = bags_.row_of_index](i64 index) -> i64 { return table[index]; };
      return rewrite(indices, look_up, bag_count, rows, weights);
    };
    if (bags_.indices.is_64_bit)
      return rewrite_from(static_cast<const i64*>(bags_.indices.data) + position_);
    return rewrite_from(static_cast<const i32*>(bags_.indices.data) + position_);
  }

  template <class Index, class RowOf>
  i64 rewrite(const Index* indices, RowOf row_of, i64 bag_count, i64* rows, float* weights) {
    const i64 least_index = bags_.skips_index_minus_one ? -1 : 0;
    const i64 limit = bags_.index_limit;
    const bool lacks_table = bags_.table == nullptr && bags_.row.bytes > 0;
    const float* given_weights = weights == nullptr || bags_.weights_are_positional
                                     ? bags_.weights
                                     : bags_.weights + position_;
    i64 kept = 0;
    offsets_[0] = 0;
    for (i64 bag = 0; bag < bag_count; ++bag) {
      const i64 length = lengths_[bag];
      for (i64 i = 0; i < length; ++i) {
        if (indices[i] < least_index || indices[i] >= limit) return bag;
        const i64 row = row_of(indices[i]);
        // The next entry overwrites this one if it is to be skipped.
        rows[kept] = row;
        if (weights != nullptr) weights[kept] = given_weights[i];
        kept += static_cast<i64>(row != -1);
      }
      if (kept > 0 && lacks_table) return bag;
      offsets_[bag + 1] = kept;
      indices += length;
      if (weights != nullptr && !bags_.weights_are_positional) given_weights += length;
    }
    return bag_count;
  }

  Bags plain_group(i64 bag_count, const i64* rows, const float* weights) const {
    Bags group = bags_;
    group.indices = Integers(rows);
    group.index_count = offsets_[bag_count];
    // The rows of a row-wise sparse table are not counted, so only their type limits them.
    if (bags_.row_of_index != nullptr) group.index_limit = i64{INT32_MAX} + 1;
    group.row_of_index = nullptr;
    group.skips_index_minus_one = false;
    group.bag_count = bag_count;
    group.bounds = Integers(offsets_.data());
    group.bounds_kind = BagBounds::kOffsets;
    group.weights = weights;
    group.weights_are_positional = false;
    group.mean_divisors = lengths_.data();
    group.output += bag_ * bags_.output_stride_bytes;
    return group;
  }

  const Bags& bags_;
  i64 bag_ = 0;       // The first of the group.
  i64 position_ = 0;  // Of that bag's first index.
  std::array<i64, kGroupBags> lengths_;
  std::array<i64, kGroupBags + 1> offsets_;
};

}  // namespace

bool are_plain(const Bags& bags) {
  if (bags.row_of_index != nullptr || bags.weights_are_positional) return false;
  return !bags.skips_index_minus_one ||
         simd_ops<IndexCheckOps>().all_below(bags.indices, bags.index_count, bags.index_limit);
}

bool sum_as_plain_bags(const Bags& bags, bool (*sum_plain)(const Bags& group)) {
  try {
    return Rewriter(bags).sum_all(sum_plain);
  } catch (const std::bad_alloc&) {
    return false;  // FBGEMM's kernels throw nothing.
  }
}

}  // namespace briskgemm
