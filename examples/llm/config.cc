#include "config.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "json_file.h"

namespace llm {
namespace {

[[noreturn]] void refuse(const std::string& setting, const Json& value) {
  throw std::runtime_error("config.json: " + setting + " " + value.dump() + " is not supported");
}

// A `fallback` of 0 makes the setting a required one.
int size(const Json& json, const std::string& setting, int fallback = 0) {
  constexpr int kMostSize = 1 << 24;
  const Json value = json.value(setting, Json(fallback));
  if (!value.is_number_integer() || value < 1 || value > kMostSize) {
    throw std::runtime_error("config.json: " + setting + " must be from 1 to " +
                             std::to_string(kMostSize));
  }
  return value;
}

briskgemm::Activation activation(const std::string& name) {
  if (name == "silu") return briskgemm::Activation::silu();
  if (name == "gelu") return briskgemm::Activation::gelu();
  if (name == "gelu_pytorch_tanh") return briskgemm::Activation::gelu_tanh();
  if (name == "relu") return briskgemm::Activation::relu();
  refuse("hidden_act", name);
}

// Llama 3 slows the rotations that made few turns over the context that it was first trained on.
double llama3_slowdown(const Json& rope, double frequency) {
  const double context = rope.at("original_max_position_embeddings");
  const double low = rope.at("low_freq_factor");
  const double high = rope.at("high_freq_factor");
  const double turns = context * frequency / (2 * std::numbers::pi);
  const double unchanged_share = std::clamp((turns - low) / (high - low), 0.0, 1.0);
  return std::lerp(1 / rope.at("factor").get<double>(), 1.0, unchanged_share);
}

std::vector<float> rope_frequencies(const Json& json, int head_size) {
  const Json rope = json.value("rope_scaling", json.value("rope_parameters", Json::object()));
  const std::string type = rope.value("rope_type", rope.value("type", "default"));
  const double theta = rope.value("rope_theta", json.value("rope_theta", 10000.0));
  const double share =
      rope.value("partial_rotary_factor", json.value("partial_rotary_factor", 1.0));
  if (share != 1) refuse("partial_rotary_factor", share);
  if (head_size % 2 != 0) refuse("head_dim", head_size);

  std::vector<float> frequencies;
  for (int i = 0; i < head_size; i += 2) {
    double frequency = std::pow(theta, -static_cast<double>(i) / head_size);
    if (type == "llama3") {
      frequency *= llama3_slowdown(rope, frequency);
    } else if (type == "linear") {
      frequency /= rope.at("factor").get<double>();
    } else if (type != "default" && type != "dynamic") {  // That one acts only past most_tokens.
      refuse("rope_type", type);
    }
    frequencies.push_back(static_cast<float>(frequency));
  }
  return frequencies;
}

// A sliding window changes nothing until it is full, so the context ends there.
int most_tokens(const Json& json) {
  const int positions = size(json, "max_position_embeddings", 2048);
  if (!json.value("use_sliding_window", json.at("model_type") == "mistral")) return positions;
  return std::min(positions, size(json, "sliding_window", positions));
}

std::vector<int> end_tokens(const Json& json) {
  const Json tokens = json.value("eos_token_id", Json::array());
  return tokens.is_array() ? tokens : Json::array({tokens});
}

}  // namespace

Config read_config(const std::filesystem::path& folder) {
  Json json = read_json(folder / "config.json");
  const std::string type = json.value("model_type", "");
  if (type != "llama" && type != "mistral" && type != "qwen2" && type != "qwen3") {
    refuse("model_type", type);
  }
  for (const char* setting : {"quantization_config", "auto_map"}) {
    if (json.contains(setting)) refuse(setting, json[setting]);
  }

  Config config;
  config.layers = size(json, "num_hidden_layers");
  config.hidden_size = size(json, "hidden_size");
  config.intermediate_size = size(json, "intermediate_size");
  config.vocabulary_size = size(json, "vocab_size");
  config.heads = size(json, "num_attention_heads");
  config.key_value_heads = size(json, "num_key_value_heads", config.heads);
  if (config.heads % config.key_value_heads != 0) {
    refuse("num_key_value_heads", config.key_value_heads);
  }
  config.head_size = size(json, "head_dim", config.hidden_size / config.heads);
  config.most_tokens = most_tokens(json);
  config.norm_epsilon = json.value("rms_norm_eps", 1e-6F);
  config.ties_embeddings = json.value("tie_word_embeddings", false);
  config.normalizes_heads = type == "qwen3";
  config.activation = activation(json.value("hidden_act", "silu"));
  config.rope_frequencies = rope_frequencies(json, config.head_size);
  if (const auto path = folder / "generation_config.json"; exists(path))
    json.update(read_json(path));
  config.end_tokens = end_tokens(json);
  return config;
}

}  // namespace llm
