// The checks of fbgemmPacked and cblas_gemm_compute.
#include <algorithm>

#include "engine/product.h"
#include "fbgemm/FbgemmPackMatrixB.h"
#include "fbgemm/detail/arguments.h"
#include "fbgemm/stages.h"

namespace briskgemm::detail {
namespace {

MatrixBytes source_bytes(const Activations& a) {
  if (a.kind == Activations::Kind::kPatches) return image_bytes(*a.conv, a.data);
  const i64 element = a.kind == Activations::Kind::kUint8 ? 1 : 4;
  if (a.transposed) return {a.data, a.columns, a.rows * element, a.ld * element};
  return {a.data, a.rows, a.columns * element, a.ld * element};
}

void narrow_to(BlockLimits& limits, const fbgemm::BlockingFactors& factors) {
  limits.rows = std::min<i64>(limits.rows, factors.MCB);
  limits.depth = std::min(limits.depth, round_up(factors.KCB, 8 * kStepDepth));
  limits.columns = round_up(factors.NCB, kPanelColumns);
  limits.tile_rows = std::min(limits.tile_rows, factors.MR);
  limits.tile_columns =
      static_cast<int>(std::min<i64>(limits.tile_columns, round_up(factors.NR, kPanelColumns)));
}

}  // namespace

void run_int8_gemm(const PackedA& packed_a, const Int8Weights& b, const LoweredStages& stages,
                   const fbgemm::BlockingFactors* blocking, int thread_id, int num_threads) {
  constexpr const char* kWhere = "fbgemmPacked";
  const Activations& a = packed_a.activations;
  const Int8Shape& shape = b.shape;
  check_thread(kWhere, thread_id, num_threads);
  if (a.groups != shape.groups) {
    fail<std::runtime_error>(kWhere, ": A has ", a.groups, " groups, but B has ", shape.groups);
  }
  if (a.columns != shape.depth * shape.groups) {
    fail(kWhere, ": K is ", a.columns, " in A, but ", shape.depth * shape.groups, " in B");
  }
  check_output(kWhere, stages, a.rows, i64{shape.groups} * shape.columns, source_bytes(a));
  if (packed_a.zero_point.name != nullptr && stages.epilogue.output != Output::kInt32 &&
      shape.columns > 0) {
    check_zero_point(kWhere, stages.epilogue, packed_a.zero_point);
  }

  BlockLimits limits;
  limits.rows = std::min<i64>(limits.rows, packed_a.most_block_rows);
  if (blocking != nullptr) {
    check_blocking(kWhere, *blocking);
    narrow_to(limits, *blocking);
  }
  const StageRunner runner(stages, shape.columns, &packed_a);
  run_product({a, view_weights(b), runner.to(), limits}, thread_id, num_threads);
}

void run_float_gemm(const FloatGemm& gemm, int thread_id, int num_threads) {
  constexpr const char* kWhere = "cblas_gemm_compute";
  const FloatWeights& b = gemm.b;
  check_thread(kWhere, thread_id, num_threads);
  check_at_least(kWhere, "m", gemm.rows, 0);
  if (gemm.transa == fbgemm::matrix_op_t::Transpose && gemm.rows > 1 && b.depth > 1) {
    fail(kWhere, ": transa is Transpose, which FBGEMM ignores and BLAS obeys. If A is m x K, pass ",
         "NoTranspose. If it is K x m, use briskgemm::matmul, or transpose_simd first");
  }
  if (gemm.rows == 0 || b.columns == 0) return;
  if (b.depth > 0) check_not_null(kWhere, "A", gemm.a);
  check_not_null(kWhere, "C", gemm.c);
  if (overlap({gemm.a, 1, i64{gemm.rows} * b.depth * 4, 0},
              {gemm.c, 1, i64{gemm.rows} * b.columns * 4, 0})) {
    fail(kWhere, ": C overlaps A, which is read where it lies");
  }

  static constexpr Epilogue kBareFloats{.output = Output::kFloat};
  const Activations a{.kind = Activations::Kind::kFloats,
                      .data = gemm.a,
                      .rows = gemm.rows,
                      .columns = b.depth,
                      .ld = b.depth};
  const Destination to{.epilogue = &kBareFloats, .c = gemm.c, .ldc = b.columns};
  run_product({.a = a, .b = view_weights(b), .to = to, .beta = gemm.beta}, thread_id, num_threads);
}

}  // namespace briskgemm::detail
