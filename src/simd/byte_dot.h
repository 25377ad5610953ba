#pragma once

#include "base/numbers.h"
#include "briskgemm/target.h"

namespace briskgemm {

// How add_quad_products() multiplies bytes: by widening them, or with VNNI in either encoding.
enum class ByteDot : u8 { kWiden, kVexVnni, kEvexVnni };

[[gnu::always_inline]] constexpr ByteDot byte_dot_of(Target target) {
  if (target == Target::kAvx512Vnni || target == Target::kAvx512VnniYmm) return ByteDot::kEvexVnni;
  return target == Target::kAvxVnni ? ByteDot::kVexVnni : ByteDot::kWiden;
}

}  // namespace briskgemm
