// The part of PackBMatrix that doesn't depend on its template arguments.
#pragma once

#include <cstdint>

#include "briskgemm/detail/buffer.h"
#include "briskgemm/detail/int8_weights.h"

namespace briskgemm::detail {

Int8Shape describe_weights(const char* where, int rows, int columns, int groups);

int weight_buffer_size(int rows, int columns);

/// Packs into `storage`, or into `owned` if that is null; adopts `storage` if `from` is null.
Int8Weights pack_or_adopt(const Int8Shape& shape, const std::int8_t* from, Int8Layout layout,
                          void* storage, Buffer& owned);

}  // namespace briskgemm::detail
