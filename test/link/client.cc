// C++17 code that reaches the generated kernels through the int8 and the FP16 interface.
#include <briskgemm/target.h>
#include <fbgemm/Fbgemm.h>
#include <fbgemm/FbgemmFP16.h>

#include <cstdint>
#include <cstdio>

bool products_are_right() {
  constexpr auto kAsIs = fbgemm::matrix_op_t::NoTranspose;

  const std::uint8_t a[] = {255, 255};
  const std::int8_t b[] = {127, 127};
  fbgemm::PackAMatrix<std::uint8_t> packed_a(kAsIs, 1, 2, a, 2);
  fbgemm::PackBMatrix<std::int8_t> packed_b(kAsIs, 2, 1, b, 1);
  fbgemm::DoNothing<std::int32_t, std::int32_t> last_stage;
  std::int32_t sum = 0;
  fbgemm::fbgemmPacked(packed_a, packed_b, &sum, &sum, 1, fbgemm::memCopy<>(last_stage), 0, 1);

  const float x[] = {2, 3};
  const fbgemm::PackedGemmMatrixFP16 packed_x(kAsIs, 2, 1, 1.0f, x);
  float square = 0;
  fbgemm::cblas_gemm_compute(kAsIs, 1, x, packed_x, 0.0f, &square);

  const briskgemm::ActivePath path = briskgemm::active_path();
  std::printf("%d and %g on %s (%s)\n", sum, square, briskgemm::target_name(path.target),
              path.reason);
  const bool generated = path.target != briskgemm::Target::kPortable;
  return sum == 64770 && square == 13 &&
         generated == briskgemm::cpu_supports(briskgemm::Target::kAvx2);
}
