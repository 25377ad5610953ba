#pragma once

#include "briskgemm/detail/int8_gemm.h"

namespace briskgemm {

// Computes one thread id's share of a product whose arguments have been checked.
void execute_int8_gemm(const detail::Int8Gemm& gemm, int thread_id, int num_threads);

// Checks what GEMM and convolution ask of their output.
void check_destination(const char* where, const detail::Destination& to, std::int64_t rows,
                       std::int64_t columns);

}  // namespace briskgemm
