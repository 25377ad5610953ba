#pragma once

#include <filesystem>
#include <vector>

#include "briskgemm/activation.h"

namespace llm {

// What config.json and generation_config.json say of a model.
struct Config {
  int layers = 0;
  int hidden_size = 0;
  int intermediate_size = 0;
  int vocabulary_size = 0;
  int heads = 0;
  int key_value_heads = 0;
  int head_size = 0;
  int most_tokens = 0;
  float norm_epsilon = 0;
  bool ties_embeddings = false;
  bool normalizes_heads = false;
  briskgemm::Activation activation;
  std::vector<float> rope_frequencies;  // Radians per position, for each pair of a head's numbers.
  std::vector<int> end_tokens;
};

// Throws, naming the setting, for a model that this runtime would compute wrongly.
Config read_config(const std::filesystem::path& folder);

}  // namespace llm
