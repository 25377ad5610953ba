#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "attention.h"
#include "briskgemm/gated_linear.h"
#include "checkpoint.h"
#include "config.h"
#include "weights.h"

namespace llm {

enum class Logits { kOfLastToken, kOfEveryToken };

// A Llama-family model and the text that it has read so far. It runs on OpenMP's threads.
class Model {
 public:
  Model(const std::filesystem::path& folder, Format format)
      : Model(read_config(folder), Checkpoint(folder), format) {}

  const Config& config() const { return config_; }

  // Reads on through `tokens`. The logits, which rate what comes next, last until the next call.
  const std::vector<float>& read(std::span<const int> tokens, Logits wanted = Logits::kOfLastToken);

  void forget() { position_ = 0; }

 private:
  struct Layer {
    std::vector<float> attention_gains;
    briskgemm::Linear<float> query_key_value;
    Attention attention;
    briskgemm::Linear<float> attention_output;
    std::vector<float> feed_forward_gains;
    briskgemm::GatedLinear gate_and_up;
    briskgemm::Linear<float> down;
  };

  Model(Config config, Checkpoint checkpoint, Format format);
  Layer read_layer(Checkpoint& checkpoint, int index, Format format) const;

  void embed(std::span<const int> tokens);
  void normalize(std::span<const float> rows, const std::vector<float>& gains);
  void run_layer(Layer& layer, std::size_t tokens);

  Config config_;
  briskgemm::Linear<float> embeddings_;
  briskgemm::Linear<float> output_;
  std::vector<float> output_gains_;
  std::vector<Layer> layers_;
  int position_ = 0;

  // Each has a row for each token that is being read.
  std::vector<float> hidden_, turns_, normalized_, projections_, attended_, gated_, logits_;
};

}  // namespace llm
