// C++17 code that reaches the generated kernels through the int8 and the FP16 interface, and the
// scratch through a layer.
#include <briskgemm/linear.h>
#include <briskgemm/target.h>
#include <fbgemm/Fbgemm.h>
#include <fbgemm/FbgemmFP16.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace {

constexpr auto kAsIs = fbgemm::matrix_op_t::NoTranspose;

bool int8_product_is_right() {
  const std::uint8_t a[] = {255, 255};
  const std::int8_t b[] = {127, 127};
  fbgemm::PackAMatrix<std::uint8_t> packed_a(kAsIs, 1, 2, a, 2);
  fbgemm::PackBMatrix<std::int8_t> packed_b(kAsIs, 2, 1, b, 1);
  fbgemm::DoNothing<std::int32_t, std::int32_t> last_stage;
  std::int32_t sum = 0;
  fbgemm::fbgemmPacked(packed_a, packed_b, &sum, &sum, 1, fbgemm::memCopy<>(last_stage), 0, 1);
  return sum == 64770;
}

bool fp16_product_is_right() {
  const float x[] = {2, 3};
  const fbgemm::PackedGemmMatrixFP16 packed_x(kAsIs, 2, 1, 1.0f, x);
  float square = 0;
  fbgemm::cblas_gemm_compute(kAsIs, 1, x, packed_x, 0.0f, &square);
  return square == 13;
}

bool layer_is_right() {
  constexpr int kRows = 100, kDepth = 1024;
  briskgemm::LinearOptions options;
  options.in_features = kDepth;
  options.out_features = 1;
  const briskgemm::Linear<float> layer(options, std::vector<float>(kDepth, 1));
  const std::vector<float> input(kRows * kDepth, 1);
  std::vector<float> output(kRows);
  for (int call = 0; call < 2; ++call) layer.run(input, output);  // The second grows the scratch.
  return std::all_of(output.begin(), output.end(),
                     [](float sum) { return sum > kDepth * 0.97f && sum < kDepth * 1.03f; });
}

bool code_is_generated_if_possible() {
  const bool generated = briskgemm::active_path().target != briskgemm::Target::kPortable;
  return generated == (briskgemm::cpu_supports(briskgemm::Target::kAvx2) ||
                       briskgemm::cpu_supports(briskgemm::Target::kNeon));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] bool products_are_right() {
  return int8_product_is_right() && fp16_product_is_right() && layer_is_right() &&
         code_is_generated_if_possible();
}
