#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "fbgemm/PackB.h"

namespace briskgemm {

/// Views the `size` bytes at `data` that a PackBMatrix of this shape packed into its `pmat`, on any
/// CPU. They are only read, are not copied, and must outlive the result. `nRow` is K over all
/// groups and `nCol` is N of one. `trans` is the dense layout that unpack() will write.
///
/// Throws std::invalid_argument if the bytes are truncated, foreign, damaged or of another shape.
/// Finding damage takes one pass over them.
template <typename accT = std::int32_t>
std::unique_ptr<fbgemm::PackBMatrix<std::int8_t, accT>> adopt_packed_b(
    const void* data, std::size_t size, int nRow, int nCol, int groups = 1,
    fbgemm::matrix_op_t trans = fbgemm::matrix_op_t::NoTranspose) {
  const detail::Int8Shape shape = detail::describe_weights("adopt_packed_b", nRow, nCol, groups);
  detail::adopt_weights(shape, data, static_cast<std::int64_t>(size));
  const bool has_read_them = detail::verify_weights(data);
  const int ld = trans == fbgemm::matrix_op_t::Transpose ? shape.depth : shape.columns;
  auto* pmat = const_cast<std::int8_t*>(static_cast<const std::int8_t*>(data));
  auto packed = std::make_unique<fbgemm::PackBMatrix<std::int8_t, accT>>(trans, nRow, nCol, nullptr,
                                                                         ld, pmat, groups);
  if (has_read_them) packed->matrix().sum_columns();
  return packed;
}

}  // namespace briskgemm
