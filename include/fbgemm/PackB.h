#pragma once

#include <cstdint>
#include <type_traits>

#include "fbgemm/PackMatrix.h"

namespace fbgemm {
inline namespace brisk {

/// Packed int8 weights. Any number of threads and calls may use them at once.
template <typename T, typename accT = std::int32_t>
class PackBMatrix final : public PackMatrix<PackBMatrix<T, accT>, T, accT> {
  static_assert(std::is_same_v<T, std::int8_t>, "weights are int8_t");

 public:
  using inpType = T;
  using accType = accT;

  /// Packs `smat`, which may then be freed. `nRow` is K over all groups and `nCol` is N of one.
  /// With Kg = K / groups, (k, j) of group g is smat[(g * Kg + k) * ld + j], or transposed
  /// smat[(g * N + j) * ld + k].
  ///
  /// `pmat`, if given, takes groups * packedBufferSize(Kg, N) bytes and must outlive the object.
  /// With a null `smat`, `pmat` must already hold such bytes, from any CPU, and is only read.
  PackBMatrix(matrix_op_t trans, std::int32_t nRow, std::int32_t nCol, const T* smat,
              std::int32_t ld, T* pmat = nullptr, int groups = 1,
              const BlockingFactors* params = nullptr)
      : PackBMatrix::PackMatrix(nRow, nCol, groups, pmat),
        layout_{trans == matrix_op_t::Transpose, ld} {
    namespace detail = briskgemm::detail;
    detail::check_blocking("PackBMatrix", params);
    weights_ = detail::pack_or_adopt(detail::describe_weights("PackBMatrix", nRow, nCol, groups),
                                     smat, layout_, pmat, owned_);
    if (pmat == nullptr) this->set_buffer(reinterpret_cast<T*>(owned_.get()));
  }

  /// Writes the matrix back, with the constructor's `trans` and `ld`.
  void unpack(T* origin_buf, const BlockingFactors* params = nullptr) const {
    briskgemm::detail::check_blocking("PackBMatrix::unpack", params);
    if (origin_buf == nullptr && this->numRows() > 0 && this->numCols() > 0) {
      briskgemm::detail::refuse("PackBMatrix::unpack", "origin_buf is null");
    }
    briskgemm::detail::unpack_weights(weights_, origin_buf, layout_);
  }

  const briskgemm::detail::Int8Weights& weights() const { return weights_; }

 private:
  briskgemm::detail::Int8Layout layout_;
  briskgemm::detail::Buffer owned_;
  briskgemm::detail::Int8Weights weights_{};
};

}  // namespace brisk
}  // namespace fbgemm
