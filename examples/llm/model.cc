#include "model.h"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "vector_math.h"

namespace llm {
namespace {

// Long prompts are read in pieces, which bounds the memory for activations.
constexpr std::size_t kTokensPerPass = 256;

template <class Layer>
void run(const Layer& layer, const std::vector<float>& input, briskgemm::Span<float> output) {
#pragma omp parallel
  layer.run(input, output, omp_get_thread_num(), omp_get_num_threads());
}

void run_and_add(const briskgemm::Linear<float>& layer, const std::vector<float>& input,
                 std::vector<float>& sums) {
#pragma omp parallel
  layer.run_with_residual(input, sums, sums, omp_get_thread_num(), omp_get_num_threads());
}

// The embeddings or the output layer. As in llama.cpp, they get more than 4 bits in a 4-bit model.
briskgemm::Linear<float> read_vocabulary(Checkpoint& checkpoint, const std::string& name,
                                         const Config& config, Format format) {
  if (format.type == briskgemm::WeightType::kInt4Blocks) {
    format.type = briskgemm::WeightType::kInt8Blocks;
  }
  return read_linear(checkpoint, {{name, config.vocabulary_size}}, config.hidden_size, format);
}

}  // namespace

Model::Model(Config config, Checkpoint checkpoint, Format format)
    : config_(std::move(config)),
      embeddings_(read_vocabulary(checkpoint, "model.embed_tokens", config_, format)),
      output_(config_.ties_embeddings && !checkpoint.has("lm_head.weight")
                  ? embeddings_
                  : read_vocabulary(checkpoint, "lm_head", config_, format)),
      output_gains_(read_vector(checkpoint, "model.norm.weight", config_.hidden_size)) {
  for (int i = 0; i < config_.layers; ++i) layers_.push_back(read_layer(checkpoint, i, format));
  checkpoint.check_all_were_read();
}

Model::Layer Model::read_layer(Checkpoint& checkpoint, int index, Format format) const {
  const std::string layer = "model.layers." + std::to_string(index) + ".";
  const int hidden = config_.hidden_size;
  const int intermediate = config_.intermediate_size;
  const int queries = config_.heads * config_.head_size;
  const int keys = config_.key_value_heads * config_.head_size;
  const auto gains = [&](const std::string& name, int size) {
    return read_vector(checkpoint, layer + name + ".weight", size);
  };
  const auto head_gains = [&](const std::string& name) {
    return config_.normalizes_heads ? gains(name, config_.head_size) : std::vector<float>();
  };
  const auto linear = [&](const std::string& name, int inputs, int outputs,
                          briskgemm::Activation activation = {}) {
    return read_linear(checkpoint, {{layer + name, outputs}}, inputs, format, activation);
  };
  const std::vector<Part> projections = {{layer + "self_attn.q_proj", queries},
                                         {layer + "self_attn.k_proj", keys},
                                         {layer + "self_attn.v_proj", keys}};
  return {.attention_gains = gains("input_layernorm", hidden),
          .query_key_value = read_linear(checkpoint, projections, hidden, format),
          .attention = {config_, head_gains("self_attn.q_norm"), head_gains("self_attn.k_norm")},
          .attention_output = linear("self_attn.o_proj", queries, hidden),
          .feed_forward_gains = gains("post_attention_layernorm", hidden),
          .gate_and_up = {linear("mlp.gate_proj", hidden, intermediate, config_.activation),
                          linear("mlp.up_proj", hidden, intermediate)},
          .down = linear("mlp.down_proj", intermediate, hidden)};
}

const std::vector<float>& Model::read(std::span<const int> tokens, Logits wanted) {
  if (tokens.empty() || position_ + std::ssize(tokens) > config_.most_tokens) {
    throw std::runtime_error("the text must have from 1 to " + std::to_string(config_.most_tokens) +
                             " tokens, which is the model's context or sliding window");
  }
  const std::size_t vocabulary = config_.vocabulary_size;
  logits_.resize(wanted == Logits::kOfEveryToken ? tokens.size() * vocabulary : vocabulary);
  for (std::size_t first = 0; first < tokens.size(); first += kTokensPerPass) {
    const std::size_t count = std::min(kTokensPerPass, tokens.size() - first);
    embed(tokens.subspan(first, count));
    for (Layer& layer : layers_) run_layer(layer, count);
    position_ += static_cast<int>(count);
    if (wanted == Logits::kOfEveryToken) {
      normalize(hidden_, output_gains_);
      run(output_, normalized_, {&logits_[first * vocabulary], count * vocabulary});
    }
  }
  if (wanted == Logits::kOfLastToken) {
    normalize(std::span(hidden_).last(config_.hidden_size), output_gains_);
    run(output_, normalized_, logits_);
  }
  return logits_;
}

// Sets each token's hidden state, and the rotation for its position.
void Model::embed(std::span<const int> tokens) {
  const std::size_t width = config_.hidden_size;
  hidden_.resize(tokens.size() * width);
  turns_.clear();
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    embeddings_.read_row(tokens[i], {&hidden_[i * width], width});
    const auto position = static_cast<float>(position_ + i);
    for (const float step : config_.rope_frequencies) turns_.push_back(std::cos(position * step));
    for (const float step : config_.rope_frequencies) turns_.push_back(std::sin(position * step));
  }
}

void Model::normalize(std::span<const float> rows, const std::vector<float>& gains) {
  normalized_.resize(rows.size());
  for (std::size_t first = 0; first < rows.size(); first += gains.size()) {
    rms_norm(&rows[first], gains, config_.norm_epsilon, &normalized_[first]);
  }
}

void Model::run_layer(Layer& layer, std::size_t tokens) {
  projections_.resize(tokens * (config_.heads + 2 * config_.key_value_heads) * config_.head_size);
  attended_.resize(tokens * config_.heads * config_.head_size);
  gated_.resize(tokens * config_.intermediate_size);

  normalize(hidden_, layer.attention_gains);
  run(layer.query_key_value, normalized_, projections_);
  layer.attention.run(position_, projections_, turns_, attended_);
  run_and_add(layer.attention_output, attended_, hidden_);

  normalize(hidden_, layer.feed_forward_gains);
  run(layer.gate_and_up, normalized_, gated_);
  run_and_add(layer.down, gated_, hidden_);
}

}  // namespace llm
