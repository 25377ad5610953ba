// PackBMatrix's storage and argument checks.
#include "fbgemm/detail/int8_matrix.h"

#include <limits>

#include "base/check.h"
#include "fbgemm/detail/arguments.h"
#include "pack/int8_weights.h"

namespace briskgemm::detail {
namespace {

constexpr i64 kIntMax = std::numeric_limits<int>::max();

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

Int8Weights pack_or_adopt(const Int8Shape& shape, const i8* from, Int8Layout layout, void* storage,
                          Buffer& owned) {
  constexpr const char* kWhere = "PackBMatrix";
  const bool empty = shape.depth == 0 || shape.columns == 0;
  check_at_least(kWhere, "ld", layout.ld,
                 empty               ? 0
                 : layout.transposed ? shape.depth
                                     : shape.columns);
  // An empty source may be null, so with `storage` it could mean either; it needs no bytes anyway.
  if (from == nullptr && storage != nullptr && !empty) {
    return adopt_weights(shape, storage, packed_bytes(shape));
  }
  if (!empty) check_not_null(kWhere, "smat", from);
  if (from == nullptr || storage == nullptr) {
    owned = allocate_buffer(packed_bytes(shape));
    storage = owned.get();
  }
  return pack_weights(shape, from, layout, storage);
}

}  // namespace briskgemm::detail
