// Weights in blocks, which only BriskGEMM's own Linear takes.
#include <briskgemm/block_weights.h>
#include <briskgemm/linear.h>

#include <vector>

#include "blocks.h"
#include "worker.h"

namespace compare {

const int kOutputOffset = 0;

Call prepare(Case& c) {
  using briskgemm::WeightType;
  const WeightType type = c.kind == "q4" ? WeightType::kInt4Blocks : WeightType::kInt8Blocks;
  const std::vector<float> scales = float_scales(c);
  const briskgemm::Linear<float> layer(
      {.in_features = c.k, .out_features = c.n, .weight_type = type},
      briskgemm::BlockWeights{.values = c.b, .scales = scales});
  return on_threads(
      c, [&c, layer](int id, int threads) { layer.run(c.a_float, c.c_float, id, threads); });
}

}  // namespace compare
