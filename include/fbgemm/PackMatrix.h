// What all int8 packers share.
#pragma once

#include <cstdint>
#include <type_traits>

#include "fbgemm/Utils.h"
#include "fbgemm/detail/arguments.h"
#include "fbgemm/detail/int8_matrix.h"

namespace fbgemm {
inline namespace brisk {

/// The factors that we use for large int8 products. Null factors also let small ones take other
/// tiles. The accumulator type makes no difference.
template <typename T, typename accT, inst_set_t instSet>
struct PackingTraits {
  static constexpr int MR = 6;
  static constexpr int NR = instSet == inst_set_t::avx2 ? 16 : 64;
  static constexpr int NR_MIN = 16;
  static constexpr int ROW_INTERLEAVE = 4;
  static constexpr int MCB = briskgemm::detail::kDefaultBlockRows;
  static constexpr int KCB = briskgemm::detail::kDefaultBlockDepth;
  static constexpr int NCB = briskgemm::detail::kDefaultBlockColumns;
};

/// The base of a packer `PT`. Sums are exact whichever `accType` is named: the engine accumulates
/// in 16 bits wherever the data proves that safe, and nowhere else.
template <typename PT, typename inpType, typename accType = std::int32_t>
class PackMatrix {
  static_assert(std::is_same_v<accType, std::int32_t> || std::is_same_v<accType, std::int16_t>,
                "the accumulator type is int32_t or int16_t");

 public:
  PackMatrix(const PackMatrix&) = delete;
  PackMatrix& operator=(const PackMatrix&) = delete;
  virtual ~PackMatrix() = default;

  /// The elements that a caller's `pmat` needs: for weights, those of one `rows` x `cols` group.
  /// A packer of activations never touches its `pmat`.
  static int packedBufferSize(int rows = 0, int cols = 0, const BlockingFactors* params = nullptr) {
    briskgemm::detail::check_blocking("packedBufferSize", params);
    return kWeights ? briskgemm::detail::weight_buffer_size(rows, cols) : 64;
  }

  std::int32_t numRows() const { return rows_; }
  std::int32_t numCols() const { return columns_; }
  int numGroups() const { return groups_; }
  /// True for weights, which are packed when they are constructed.
  bool isPrePacked() const { return kWeights; }
  /// The packed weights, ready to store, or the `pmat` that a packer of activations was given.
  inpType* getBuf() const {
    if constexpr (kWeights) {
      return static_cast<const PT*>(this)->matrix_.sealed_bytes();
    } else {
      return buffer_;
    }
  }
  /// What to give an output stage as `row_offsets`; null if this packer offers no row sums.
  std::int32_t* getRowOffsetBuffer() const { return row_offsets_; }

 protected:
  PackMatrix(int rows, int columns, int groups, inpType* buffer)
      : rows_(rows), columns_(columns), groups_(groups), buffer_(buffer) {}

  void set_row_offsets(std::int32_t* row_offsets) { row_offsets_ = row_offsets; }

 private:
  static constexpr bool kWeights = std::is_same_v<inpType, std::int8_t>;

  int rows_;
  int columns_;
  int groups_;
  inpType* buffer_;
  std::int32_t* row_offsets_ = nullptr;
};

}  // namespace brisk
}  // namespace fbgemm
