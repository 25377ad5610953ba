#pragma once

#include <cstdint>

#include "fbgemm/PackMatrix.h"
#include "fbgemm/detail/calls.h"
#include "fbgemm/detail/lower_stage.h"

namespace fbgemm {
inline namespace brisk {

/// Computes one thread id's share of C = outProcess(A x B), with exact sums.
///
/// C is M x (groups * N) with row stride `ldc`. The ids from 0 to num_threads - 1 are independent
/// tasks that write disjoint parts of C; run them at once or in any order. `C_buffer` is used only
/// where it is the output: by DoNothing, alone or behind a sparse stage, or when it equals an int32
/// `C`. An output that overlaps A is refused.
template <typename packingAMatrix, typename packingBMatrix, typename cT, typename processOutputType>
void fbgemmPacked(PackMatrix<packingAMatrix, typename packingAMatrix::inpType,
                             typename packingAMatrix::accType>& packA,
                  const PackMatrix<packingBMatrix, typename packingBMatrix::inpType,
                                   typename packingBMatrix::accType>& packB,
                  cT* C, std::int32_t* C_buffer, std::uint32_t ldc,
                  const processOutputType& outProcess, int thread_id, int num_threads,
                  const BlockingFactors* blocking_params = nullptr) {
  namespace detail = briskgemm::detail;
  const detail::PackedA& a = static_cast<packingAMatrix&>(packA).lowered();
  const detail::Int8Weights& b = static_cast<const packingBMatrix&>(packB).weights();
  const int columns = b.shape.groups * b.shape.columns;
  detail::check_stage(outProcess, a.activations.rows, columns, b.shape.depth, b.shape.groups);
  if constexpr (!detail::kIsFused<processOutputType>) {
    detail::check_unfused(outProcess, &a.activations, a.zero_point, columns);
  }
  const detail::StageCall<processOutputType, cT> call{outProcess, C, C_buffer, ldc};
  detail::run_int8_gemm(a, b, call.lower(), blocking_params, thread_id, num_threads);
}

}  // namespace brisk
}  // namespace fbgemm
