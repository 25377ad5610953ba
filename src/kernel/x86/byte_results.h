// Emits the steps from rounded int32 results to bytes.
#pragma once

#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

// Each is a register or a vector in memory, and is needed only if the key's bounds call for it.
struct ByteBounds {
  Operand zero_point;  // In 16 bits.
  Operand min;
  Operand max;
};

// Packs the int32 of `first` and `second` into `first`.
void pack_words(Emitter& e, const Vec& first, const Vec& second, const ByteBounds& bounds);

// Packs two results of pack_words() into `first`, as finished bytes that are out of order.
void pack_bytes(Emitter& e, const Vec& first, const Vec& second, const ByteBounds& bounds);

// Packing works inside 128-bit lanes. This permutation of dwords undoes that.
Mem packed_order(Emitter& e);

}  // namespace briskgemm::x86
