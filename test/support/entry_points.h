#pragma once

#include <vector>

#include "support/conv_trial.h"
#include "support/float_trial.h"
#include "support/int8_trial.h"
#include "support/layer_trial.h"
#include "support/sparse_trial.h"

namespace briskgemm::test {

// A small call for each entry point and each kind of kernel. `variant` changes the sizes.
inline std::vector<TrialPtr> every_entry_point(int variant = 0) {
  const int m = 13 - variant % 13;
  const int n = 37 + 16 * (variant % 7);
  std::vector<TrialPtr> trials = {
      int8_trial({m, n, 29, 1, {.kind = Stage::kMemCopy}, Packer::kMatrix}),
      int8_trial({m, n, 29, 2}),
      int8_trial({m + 20, 2, 150}),
      int8_trial({1 + variant % 4, 300, 150}),
      int8_trial({m, n, 29, 1, {.kind = Stage::kFloat}, Packer::kQuantizing}),
      int8_trial(
          {.m = m, .n = n, .stage = {.wrapped = true}, .transpose_a = true, .transpose_b = true}),
      int8_trial({.m = m, .n = n, .k = 70, .int16_accumulator = true, .b = [](int k, int j) {
                    return (k + j) % 9 - 4;
                  }})};
  for (const WeightType type : kWeightTypes) {
    trials.push_back(float_trial({.m = m, .n = n, .type = type}));
  }
  for (const auto& kinds : {both_ways(every_conv_kind(1)), every_other_conv_door(1)}) {
    for (ConvCase conv : kinds) {
      conv.axes.back().input += variant;
      trials.push_back(conv_trial(conv));
    }
  }
  trials.push_back(sparse_product_trial(m, n));
  trials.push_back(sparse_conv_trial(m, n));
  for (const TrialPtr& trial : every_layer(m, n)) trials.push_back(trial);
  return trials;
}

inline testing::AssertionResult all_are_right(const std::vector<TrialPtr>& trials) {
  for (const TrialPtr& trial : trials) {
    if (testing::AssertionResult result = is_right(trial); !result) return result;
  }
  return testing::AssertionSuccess();
}

}  // namespace briskgemm::test
