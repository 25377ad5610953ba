// The plain structs that a float GEMM lowers to.
#pragma once

#include <cstdint>

namespace briskgemm::detail {

struct Epilogue;

enum class FloatFormat : std::uint8_t { kFloat32, kFloat16, kBfloat16 };

/// Weights in PackedGemmMatrixB's layout.
struct FloatWeights {
  const void* data;
  FloatFormat format;
  int depth;
  int columns;
  int block_depth;    ///< brow. The last block holds `last_depth` rows.
  int last_depth;     ///< last_brow: the rows stored in the last block, padding included.
  int panel_columns;  ///< bcol: 16 or 32.
  int panels;         ///< nbcol.
};

/// C = A * B + beta * C, with A and C dense.
struct FloatGemm {
  const float* a;
  bool a_transposed;
  int rows;
  FloatWeights b;
  float beta;
  float* c;
  /// Optional; needs beta = 0. Its float bias, residual, GELU and clamp apply.
  const Epilogue* epilogue;
};

/// Checks the arguments, then computes one thread id's share.
void run_float_gemm(const FloatGemm& gemm, int thread_id, int num_threads);

}  // namespace briskgemm::detail
