// PackBMatrix's storage and argument checks.
#include "fbgemm/detail/int8_matrix.h"

#include <cstring>

#include "base/check.h"
#include "base/overlap.h"
#include "fbgemm/detail/arguments.h"
#include "pack/folding.h"

namespace briskgemm::detail {
namespace {

MatrixBytes plain_bytes(const Int8Shape& shape, const i8* plain, Int8Layout layout) {
  if (layout.transposed) return {plain, i64{shape.groups} * shape.columns, shape.depth, layout.ld};
  return {plain, i64{shape.groups} * shape.depth, shape.columns, layout.ld};
}

MatrixBytes stored_bytes(const Int8Shape& shape, const void* stored) {
  return {.start = stored, .count = 1, .row_bytes = packed_bytes(shape), .stride_bytes = 0};
}

}  // namespace

Int8Shape describe_weights(const char* where, int rows, int columns, int groups) {
  check_at_least(where, "nRow", rows, 0);
  check_at_least(where, "nCol", columns, 0);
  check_groups(where, rows, groups);
  check_depth(where, rows / groups);
  check_between(where, "groups * nCol", i64{groups} * columns, 0, kIntMax);
  return {rows / groups, columns, groups};
}

int weight_buffer_size(int rows, int columns) {
  constexpr const char* kWhere = "packedBufferSize";
  check_at_least(kWhere, "rows", rows, 0);
  check_at_least(kWhere, "cols", columns, 0);
  const i64 bytes = packed_bytes({rows, columns, 1});
  check_between(kWhere, "the size in bytes", bytes, 0, kIntMax);
  return static_cast<int>(bytes);
}

Int8Matrix::Int8Matrix(const Int8Shape& shape, const i8* smat, Int8Layout layout, i8* pmat)
    : layout_(layout), pmat_(pmat) {
  constexpr const char* kWhere = "PackBMatrix";
  const MatrixBytes source = plain_bytes(shape, smat, layout);
  const bool empty = source.count == 0 || source.row_bytes == 0;
  check_at_least(kWhere, "ld", layout.ld, empty ? 0 : source.row_bytes);
  // An empty source may be null, so with `pmat` it could mean either; it needs no bytes anyway.
  if (smat == nullptr && pmat != nullptr && !empty) {
    weights_ = adopt_weights(shape, pmat, packed_bytes(shape));
    return;
  }
  if (!empty) check_not_null(kWhere, "smat", smat);
  if (smat == nullptr || pmat == nullptr) {
    owned_ = allocate_buffer(packed_bytes(shape));
    weights_ = pack_weights(shape, smat, layout, owned_.get());
  } else {
    if (overlap(source, stored_bytes(shape, pmat))) fail(kWhere, ": pmat overlaps smat");
    weights_ = pack_weights(shape, smat, layout, pmat);
    seal_weights(pmat);
  }
  sum_columns();
}

void Int8Matrix::sum_columns() { column_excess_ = add_column_excess(weights_); }

i8* Int8Matrix::sealed_bytes() const {
  if (pmat_ != nullptr) return pmat_;
  std::call_once(sealed_, seal_weights, owned_.get());
  return reinterpret_cast<i8*>(owned_.get());
}

void Int8Matrix::unpack(i8* origin_buf) const {
  constexpr const char* kWhere = "PackBMatrix::unpack";
  const MatrixBytes plain = plain_bytes(weights_.shape, origin_buf, layout_);
  if (plain.span_bytes() == 0) return;
  check_not_null(kWhere, "origin_buf", origin_buf);
  const void* stored = owned_ ? static_cast<const void*>(owned_.get()) : pmat_;
  if (overlap(plain, stored_bytes(weights_.shape, stored))) {
    fail(kWhere, ": origin_buf overlaps the packed weights");
  }
  unpack_weights(weights_, origin_buf, layout_);
}

bool Int8Matrix::same_shape(const Int8Matrix& other) const {
  return briskgemm::same_shape(weights_.shape, other.weights_.shape);
}

bool Int8Matrix::same_weights(const Int8Matrix& other) const {
  const Int8Shape& shape = weights_.shape;
  const i64 bytes = shape.groups * group_panels(shape) * panel_bytes(shape);
  return same_shape(other) && std::memcmp(weights_.panels, other.weights_.panels, bytes) == 0;
}

}  // namespace briskgemm::detail
