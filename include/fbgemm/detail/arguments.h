// The checks behind the packers' constructors. `where` names the caller in a message.
#pragma once

#include <cstdint>

#include "briskgemm/detail/buffer.h"
#include "briskgemm/detail/int8_gemm.h"
#include "fbgemm/Utils.h"

namespace briskgemm::detail {

/// Throws std::invalid_argument.
[[noreturn]] void refuse(const char* where, const char* problem);

void check_blocking(const char* where, const fbgemm::BlockingFactors& factors);

inline void check_blocking(const char* where, const fbgemm::BlockingFactors* factors) {
  if (factors != nullptr) check_blocking(where, *factors);
}

/// For a stage made with `stage_columns` and `groups` that is to cover `columns`.
void check_stage_groups(const char* where, int stage_columns, int groups, int columns);

void check_activations(const char* where, const Activations& a);

/// Leaves Activations::conv for the caller to set.
Activations describe_patches(const ConvShape& conv, const std::uint8_t* image,
                             std::int32_t zero_point);

Int8Shape describe_weights(const char* where, int rows, int columns, int groups);

int weight_buffer_size(int rows, int columns);

/// Packs into `storage`, or into `owned` if that is null; adopts `storage` if `from` is null.
Int8Weights pack_or_adopt(const Int8Shape& shape, const std::int8_t* from, Int8Layout layout,
                          void* storage, Buffer& owned);

}  // namespace briskgemm::detail
