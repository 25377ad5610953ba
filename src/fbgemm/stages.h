// Between FBGEMM's output stages and the engine.
#pragma once

#include <limits>

#include "base/check.h"
#include "base/overlap.h"
#include "fbgemm/detail/calls.h"

namespace briskgemm::detail {

// Gives the engine its Destination, and runs the stages that aren't fused on each block.
class StageRunner {
 public:
  // `a` is null for a convolution, whose sums come without the weights' zero point term.
  StageRunner(const LoweredStages& stages, int group_columns, const PackedA* a = nullptr)
      : stages_(stages),
        group_columns_(group_columns),
        a_(a),
        stage_{run, this, a != nullptr && (stages.rest_takes_sums || a->row_offsets != nullptr)},
        to_{.epilogue = &stages.epilogue,
            .c = stages.c,
            .ldc = stages.ldc,
            .stage = stages.run_rest != nullptr ? &stage_ : nullptr} {}
  StageRunner(const StageRunner&) = delete;
  StageRunner& operator=(const StageRunner&) = delete;

  const Destination& to() const { return to_; }

 private:
  static void run(const void* context, const FinishedBlock& block);

  const LoweredStages& stages_;
  const int group_columns_;
  const PackedA* const a_;
  const Stage stage_;
  const Destination to_;
};

inline void check_c_zero_point(const char* where, const Epilogue& epilogue) {
  // Within this, adding it in saturating 16-bit arithmetic is exact.
  constexpr i32 kFarthest = 32000;
  check_between(where, "C_zero_point", epilogue.c_zero_point, -kFarthest, kFarthest);
}

inline MatrixBytes image_bytes(const ConvShape& shape, const void* image) {
  return {image, 1, shape.input_pixels() * shape.in_channels, 0};
}

// What products and convolutions ask of their output.
inline void check_output(const char* where, const LoweredStages& stages, i64 rows, i64 columns,
                         const MatrixBytes& input) {
  check_between(where, "ldc", stages.ldc, rows > 0 ? columns : 0, std::numeric_limits<int>::max());
  if (rows > 0 && columns > 0 && stages.output == nullptr) {
    fail(where, ": the output C is null, or C_buffer where DoNothing leaves the sums there");
  }
  check_c_zero_point(where, stages.epilogue);
  const i64 element = stages.output_element_bytes;
  MatrixBytes output{stages.output, rows, columns * element, stages.ldc * element};
  if (element == 0 && rows > 0 && columns > 0) output = {stages.output, 1, 1, 0};
  if (overlap(input, output)) {
    fail(where, ": the output overlaps the activations, which are read where they lie");
  }
}

}  // namespace briskgemm::detail
