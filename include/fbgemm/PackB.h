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
  /// `pmat`, if given, takes groups * packedBufferSize(Kg, N) bytes, and must outlive the object
  /// unchanged. With a null `smat`, `pmat` holds such bytes already, from any CPU. They are only
  /// read, and only their header is checked; briskgemm::adopt_packed_b checks all of them.
  PackBMatrix(matrix_op_t trans, std::int32_t nRow, std::int32_t nCol, const T* smat,
              std::int32_t ld, T* pmat = nullptr, int groups = 1,
              const BlockingFactors* params = nullptr)
      : PackBMatrix::PackMatrix(nRow, nCol, groups, pmat),
        matrix_(checked_shape(nRow, nCol, groups, params), smat,
                {trans == matrix_op_t::Transpose, ld}, pmat) {}

  /// Writes the matrix back, with the constructor's `trans` and `ld`.
  void unpack(T* origin_buf, const BlockingFactors* params = nullptr) const {
    briskgemm::detail::check_blocking("PackBMatrix::unpack", params);
    matrix_.unpack(origin_buf);
  }

  /// Whether the rows, columns and groups are the same.
  bool metaEquals(const PackBMatrix& that) const { return matrix_.same_shape(that.matrix_); }
  /// Whether the weights are the same too.
  bool equals(const PackBMatrix& that) const { return matrix_.same_weights(that.matrix_); }

  const briskgemm::detail::Int8Weights& weights() const { return matrix_.weights(); }
  briskgemm::detail::Int8Matrix& matrix() { return matrix_; }

 private:
  friend class PackMatrix<PackBMatrix, T, accT>;

  static briskgemm::detail::Int8Shape checked_shape(int rows, int columns, int groups,
                                                    const BlockingFactors* params) {
    briskgemm::detail::check_blocking("PackBMatrix", params);
    return briskgemm::detail::describe_weights("PackBMatrix", rows, columns, groups);
  }

  briskgemm::detail::Int8Matrix matrix_;
};

}  // namespace brisk
}  // namespace fbgemm
