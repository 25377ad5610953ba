// The checks behind the packers' constructors. `where` names the caller in a message.
#pragma once

#include <cstdint>

#include "briskgemm/detail/activations.h"
#include "briskgemm/detail/conv_shape.h"
#include "fbgemm/Utils.h"

namespace briskgemm::detail {

/// Throws std::invalid_argument.
[[noreturn]] void refuse(const char* where, const char* problem);

void check_blocking(const char* where, const fbgemm::BlockingFactors& factors);

inline void check_blocking(const char* where, const fbgemm::BlockingFactors* factors) {
  if (factors != nullptr) check_blocking(where, *factors);
}

/// Throws std::runtime_error unless `groups` divides `depth`.
void check_groups(const char* where, int depth, int groups);

void check_output_size(const char* where, int given, std::int64_t derived);

void check_activations(const char* where, const Activations& a);

/// `conv` has passed check_runnable(). Leaves Activations::conv for the caller to set.
Activations describe_patches(const ConvShape& conv, const std::uint8_t* image,
                             std::int32_t zero_point);

}  // namespace briskgemm::detail
