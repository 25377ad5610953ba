// What the templates of FBGEMM's output stages lower to.
#pragma once

#include <cstdint>

#include "briskgemm/detail/epilogue.h"
#include "fbgemm/Utils.h"

namespace briskgemm::detail {

/// A chain of stages as plain data: the part that kernels apply, and then the rest.
struct LoweredStages {
  Epilogue epilogue;
  /// Receives the epilogue's results. Null if they only pass through scratch.
  void* c;
  std::uint32_t ldc;
  /// The caller's output, to check that it overlaps no input. Null if it is missing.
  const void* output;
  /// 0 if a stage of the user's own writes the output, so that only its origin is known.
  int output_element_bytes;

  /// Runs the stages that are not fused, on a block whose origin is `results`. May be null.
  void (*run_rest)(const void* context, void* results, const fbgemm::block_type_t& block,
                   int ld_results);
  const void* context;
  /// Whether no stage is fused, so that the rest get bare sums.
  bool rest_takes_sums;
};

/// A zero point that went into the sums, because A was padded or quantized with it.
struct UsedZeroPoint {
  const char* name;  ///< Of the argument that gave it. Null if the sums hold none.
  std::int32_t value;
};

/// Throws std::invalid_argument unless `epilogue` takes the zero point out again.
void check_zero_point(const char* where, const Epilogue& epilogue, UsedZeroPoint used);

/// Throws std::invalid_argument if one of `columns` can have no right result.
void check_stage_values(const Epilogue& epilogue, int columns);

/// For a stage made with `stage_columns` and `groups` that is to cover `columns`.
void check_stage_groups(const char* where, int stage_columns, int groups, int columns);

/// For such a stage behind weights that have `weight_groups` groups of `columns` in all.
void check_same_groups(const char* where, int stage_columns, int groups, int columns,
                       int weight_groups);

/// A requantizer's own `f`. `sums` and `row_offsets` start at the block, and `c` at the whole
/// matrix. Within a product, the library's own row sums take the place of `row_offsets`.
void requantize_block(const char* where, const Epilogue& epilogue, const std::int32_t* row_offsets,
                      const std::int32_t* sums, int ld_sums, const fbgemm::block_type_t& block,
                      void* c, int ldc);

}  // namespace briskgemm::detail
