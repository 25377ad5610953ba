#include "quant/convert.h"

#include "fbgemm/FbgemmConvert.h"
#include "fbgemm/check_arrays.h"
#include "kernel/target.h"
#include "simd/float_environment.h"

namespace fbgemm {
inline namespace brisk {
namespace {

using briskgemm::ConvertOps;
using briskgemm::simd_ops;

// A negative size arrives as a huge one, and is negative again as a signed number.
template <class Loop, class From, class To, class... Options>
void convert(const char* where, Loop loop, const From* src, To* dst, std::size_t size,
             Options... options) {
  const auto count = static_cast<std::int64_t>(size);
  briskgemm::check_arrays(where, {"src", src, sizeof(From)}, {"dst", dst, sizeof(To)}, "size",
                          count);
  loop(src, dst, count, options...);
}

}  // namespace

void FloatToFloat16_simd(const float* src, float16* dst, std::size_t size, bool do_clip) {
  // CPUs keep subnormal halves whatever flushing the caller has set, but qemu does not.
  const briskgemm::DefaultFloatEnvironment environment;
  convert(__func__, simd_ops<ConvertOps>().to_half, src, dst, size, do_clip);
}

void FloatToFloat16_ref(const float* src, float16* dst, std::size_t size, bool do_clip) {
  convert(__func__, ConvertOps::kBaseline.to_half, src, dst, size, do_clip);
}

void Float16ToFloat_simd(const float16* src, float* dst, std::size_t size) {
  convert(__func__, simd_ops<ConvertOps>().from_half, src, dst, size);
}

void Float16ToFloat_ref(const float16* src, float* dst, std::size_t size) {
  convert(__func__, ConvertOps::kBaseline.from_half, src, dst, size);
}

void FloatToBfloat16_simd(const float* src, bfloat16* dst, std::size_t size) {
  convert(__func__, simd_ops<ConvertOps>().to_bfloat16, src, dst, size);
}

void FloatToBfloat16_ref(const float* src, bfloat16* dst, std::size_t size) {
  convert(__func__, ConvertOps::kBaseline.to_bfloat16, src, dst, size);
}

void Bfloat16ToFloat_simd(const bfloat16* src, float* dst, std::size_t size) {
  convert(__func__, simd_ops<ConvertOps>().from_bfloat16, src, dst, size);
}

void Bfloat16ToFloat_ref(const bfloat16* src, float* dst, std::size_t size) {
  convert(__func__, ConvertOps::kBaseline.from_bfloat16, src, dst, size);
}

void RoundToFloat16(const float* input, float* output, std::size_t size, bool clamp,
                    bool clamp_denorms) {
  const auto count = static_cast<std::int64_t>(size);
  briskgemm::check_arrays(__func__, {"input", input, 4}, {"output", output, 4}, "size", count);
  const briskgemm::DefaultFloatEnvironment environment;
  simd_ops<ConvertOps>().through_half(input, output, count, clamp, clamp_denorms);
}

}  // namespace brisk
}  // namespace fbgemm
