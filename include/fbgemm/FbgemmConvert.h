// Converts arrays between float and the 16-bit formats, with the bits of FloatConversion.h on every
// CPU. Each `_ref` function runs the portable code of its `_simd` twin.
#pragma once

#include <cstddef>

#include "fbgemm/FbgemmBuild.h"
#include "fbgemm/FloatConversion.h"
#include "fbgemm/Types.h"

namespace fbgemm {
inline namespace brisk {

/// Rounds to nearest, ties to even. `do_clip` first clips to +-65504; a NaN stays a NaN.
FBGEMM_API void FloatToFloat16_simd(const float* src, float16* dst, std::size_t size,
                                    bool do_clip = false);
FBGEMM_API void FloatToFloat16_ref(const float* src, float16* dst, std::size_t size,
                                   bool do_clip = false);

/// cpu_half2float on each element.
FBGEMM_API void Float16ToFloat_simd(const float16* src, float* dst, std::size_t size);
FBGEMM_API void Float16ToFloat_ref(const float16* src, float* dst, std::size_t size);

/// cpu_float2bfloat16 on each element.
FBGEMM_API void FloatToBfloat16_simd(const float* src, bfloat16* dst, std::size_t size);
FBGEMM_API void FloatToBfloat16_ref(const float* src, bfloat16* dst, std::size_t size);

/// cpu_bf162float on each element.
FBGEMM_API void Bfloat16ToFloat_simd(const bfloat16* src, float* dst, std::size_t size);
FBGEMM_API void Bfloat16ToFloat_ref(const bfloat16* src, float* dst, std::size_t size);

/// Converts to half precision and back. `clamp` first clips to +-65504, and `clamp_denorms` makes
/// results of magnitude under 2^-14 zero. `output` may be `input`.
FBGEMM_API void RoundToFloat16(const float* input, float* output, std::size_t size,
                               bool clamp = false, bool clamp_denorms = false);

}  // namespace brisk
}  // namespace fbgemm
