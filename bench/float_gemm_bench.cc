// cblas_gemm_compute on one thread. FP32 weights run beside oneDNN if the build found it.
#include "fbgemm/FbgemmBF16.h"
#include "fbgemm/FbgemmFP32.h"
#include "timing.h"
#include "workloads.h"
#ifdef BRISKGEMM_HAS_ONEDNN
#include "onednn.h"
#endif

namespace briskgemm::bench {
namespace {

template <class Matrix>
void add_alone(const std::string& kind, Gemm size) {
  add(kind + "/" + size.name(),
      [=](benchmark::State& state) { time_alone(state, float_linear<Matrix>(size)); });
}

[[maybe_unused]] const bool kAdded = [] {
  for (const Gemm size : {Gemm{1, 512, 512},
                          {1, 4096, 1024},
                          {4, 1000, 300},
                          {16, 100, 64},
                          {50, 260, 1024},
                          {128, 3072, 768},
                          {512, 512, 512},
                          {1024, 1024, 1024}}) {
    add_alone<fbgemm::PackedGemmMatrixFP16>("fp16", size);
    add_alone<fbgemm::PackedGemmMatrixBF16>("bf16", size);
#ifdef BRISKGEMM_HAS_ONEDNN
    add_rounds("fp32/" + size.name(), [=](benchmark::State& state) {
      OneDnn onednn;
      time_beside(state, float_linear<fbgemm::PackedGemmMatrixFP32>(size), "oneDNN",
                  onednn.float_linear(size));
    });
#else
    add_alone<fbgemm::PackedGemmMatrixFP32>("fp32", size);
#endif
  }
  return true;
}();

}  // namespace
}  // namespace briskgemm::bench
