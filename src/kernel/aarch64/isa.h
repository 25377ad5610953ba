// How each AArch64 target multiplies.
#pragma once

#include "kernel/key.h"

namespace briskgemm::aarch64 {

inline constexpr int kLanes = 4;  // Of 32 bits, in a vector.
inline constexpr int kVectorBytes = 16;
inline constexpr int kVectorRegisters = 32;

// The vectors that hold `columns`.
constexpr int vectors_for(int columns) { return (columns + kLanes - 1) / kLanes; }

enum class Method : u8 {
  kFloats,
  kWords,      // Multiplies 16-bit numbers into 32 bits.
  kWidening,   // The same, once both kinds of bytes have been widened.
  kSignedDot,  // sdot, for which an unsigned operand has to become signed.
  kMixedDot,   // i8mm's, which takes one operand of each kind.
};

constexpr Method method_of(AccessKey access) {
  if (traits(access.dot).a_format == AFormat::kFloats) return Method::kFloats;
  if (access.dot == Dot::kWords) return Method::kWords;
  if (access.target == Target::kNeon) return Method::kWidening;
  return access.target == Target::kNeonDot ? Method::kSignedDot : Method::kMixedDot;
}

// Whether the kernel multiplies a - 128 in place of each unsigned byte a. It then adds 128 times
// the sum of a column's weights, which it finds once for each block of columns.
constexpr bool flips_a(AccessKey access) {
  return method_of(access) == Method::kSignedDot && !has_blocks(access.dot);
}

constexpr bool converts_weights(AccessKey access) {
  return access.dot == Dot::kFloat16 || access.dot == Dot::kBfloat16;
}

// The registers that 16 bytes of an operand take once they are ready to be multiplied.
constexpr int operand_registers(AccessKey access) {
  return method_of(access) == Method::kWidening ? 2 : 1;
}

}  // namespace briskgemm::aarch64
