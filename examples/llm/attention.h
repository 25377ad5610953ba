#pragma once

#include <span>
#include <vector>

#include "config.h"

namespace llm {

// One layer's causal attention, with rotary positions and a cache of keys and values.
class Attention {
 public:
  // Qwen3 normalizes each head's query and key. For other models the gains are empty.
  Attention(const Config& config, std::vector<float> query_gains, std::vector<float> key_gains);

  // For each token from position `first` on, `projections` has its queries, keys and values, and
  // `turns` its rotation. `output` gets each token's heads. What was cached from `first` on is
  // lost.
  void run(int first, std::span<float> projections, std::span<const float> turns,
           std::span<float> output);

 private:
  // A row for each position.
  struct Cache {
    std::vector<float> keys;
    std::vector<float> values;
  };

  void normalize_and_rotate(float* head, std::span<const float> gains, const float* turn,
                            float* to) const;
  void attend(int group, int first, int tokens, float* projections, const float* turns,
              float* output) const;

  int head_size_;
  int heads_;
  int group_size_;  // The query heads that share a key and a value.
  int projection_size_;
  float norm_epsilon_;
  std::vector<float> query_gains_;
  std::vector<float> key_gains_;
  std::vector<Cache> caches_;  // One for each group.
};

}  // namespace llm
