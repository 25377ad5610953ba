// The part of PackedGemmMatrixB that doesn't depend on the weight type.
#pragma once

#include <cstdint>
#include <utility>

#include "briskgemm/detail/buffer.h"
#include "briskgemm/detail/float_layout.h"
#include "briskgemm/detail/float_weights.h"

namespace briskgemm::detail {

class FloatMatrix {
 public:
  /// A layout and a size in elements, as the caller spelled them out.
  struct Geometry {
    int nrow, ncol, brow, last_brow, bcol, nbrow, nbcol;
    std::uint64_t size;
  };

  /// Owns storage in the default layout, which a pack() must fill.
  FloatMatrix(FloatFormat format, int nrow, int ncol, int brow);
  /// Owns zeroed storage.
  FloatMatrix(FloatFormat format, const Geometry& geometry);
  /// Borrows storage that holds packed weights.
  FloatMatrix(FloatFormat format, const Geometry& geometry, int kernel_ncol_blocks, void* pmat);

  /// `other` is left without elements, and refuses every use until it is assigned to.
  FloatMatrix(FloatMatrix&& other) noexcept { *this = std::move(other); }
  FloatMatrix& operator=(FloatMatrix&& other) noexcept;
  ~FloatMatrix() = default;

  /// Converts alpha * smat.
  void pack(bool transposed, float alpha, const float* smat);
  /// `smat` holds elements of the stored format.
  void pack(bool transposed, const void* smat);
  void unpack(bool transposed, void* origin_buf) const;
  /// Overwrites the storage with the plain form of `src_mat`.
  void unpack_from(bool transposed, const void* src_mat);

  /// The number of elements in `smat`, which may be null only if there are none.
  std::int64_t checked_source_size(const void* smat) const;
  /// Where (r, c) lies in the storage, in elements.
  std::int64_t checked_index(int r, int c) const;

  /// Refuses unless packed().
  const FloatWeights& packed_weights(const char* where) const {
    if (!packed()) refuse_use(where);
    return weights_;
  }

  const FloatWeights& layout() const { return weights_; }
  void* data() const { return const_cast<void*>(weights_.data); }
  int blocks() const;
  std::int64_t size() const { return size_; }
  /// Refuses a size that an int can't hold.
  int size_as_int() const;
  bool packed() const { return state_ == State::kPacked; }

 private:
  enum class State : std::uint8_t { kPacked, kUnpacked, kMovedFrom };

  [[noreturn]] void refuse_use(const char* where) const;
  void allocate(std::int64_t zero_from_byte);

  FloatWeights weights_{};
  std::int64_t size_ = 0;
  Buffer storage_;
  State state_ = State::kPacked;
};

}  // namespace briskgemm::detail
