#include "attention.h"

#include <algorithm>
#include <cmath>

#include "briskgemm/matmul.h"
#include "vector_math.h"

namespace llm {

Attention::Attention(const Config& config, std::vector<float> query_gains,
                     std::vector<float> key_gains)
    : head_size_(config.head_size),
      heads_(config.heads),
      group_size_(config.heads / config.key_value_heads),
      projection_size_((config.heads + 2 * config.key_value_heads) * config.head_size),
      norm_epsilon_(config.norm_epsilon),
      query_gains_(std::move(query_gains)),
      key_gains_(std::move(key_gains)),
      caches_(config.key_value_heads) {}

void Attention::run(int first, std::span<float> projections, std::span<const float> turns,
                    std::span<float> output) {
  // So few tokens at a time keep their scores in the CPU's cache, and skip most masked ones.
  constexpr int kTokensPerTask = 32;
  const int tokens = static_cast<int>(projections.size() / projection_size_);
  const int groups = static_cast<int>(caches_.size());

#pragma omp parallel
  {
#pragma omp for
    for (int group = 0; group < groups; ++group) {
      Cache& cache = caches_[group];
      cache.keys.resize((first + tokens) * head_size_);
      cache.values.resize((first + tokens) * head_size_);
      for (int token = 0; token < tokens; ++token) {
        float* key = &projections[token * projection_size_ + (heads_ + group) * head_size_];
        const int row = (first + token) * head_size_;
        normalize_and_rotate(key, key_gains_, &turns[token * head_size_], &cache.keys[row]);
        std::copy_n(key + groups * head_size_, head_size_, &cache.values[row]);
      }
    }
#pragma omp for collapse(2) schedule(static, 1) nowait
    for (int token = 0; token < tokens; token += kTokensPerTask) {
      for (int group = 0; group < groups; ++group) {
        attend(group, first + token, std::min(kTokensPerTask, tokens - token),
               &projections[token * projection_size_], &turns[token * head_size_],
               &output[token * heads_ * head_size_]);
      }
    }
  }
}

void Attention::normalize_and_rotate(float* head, std::span<const float> gains, const float* turn,
                                     float* to) const {
  if (!gains.empty()) rms_norm(head, gains, norm_epsilon_, head);
  rotate(head, {turn, turn + head_size_}, to);
}

// All of a group's queries are rows of one matrix, so that its cache is read once.
void Attention::attend(int group, int first, int tokens, float* projections, const float* turns,
                       float* output) const {
  const int rows = tokens * group_size_;
  const int positions = first + tokens;
  const int group_width = group_size_ * head_size_;
  thread_local std::vector<float> heads;
  thread_local std::vector<float> scores;
  heads.resize(rows * head_size_);
  scores.resize(static_cast<std::size_t>(rows) * positions);

  for (int row = 0; row < rows; ++row) {
    const int token = row / group_size_;
    const int head = group * group_size_ + row % group_size_;
    normalize_and_rotate(projections + token * projection_size_ + head * head_size_, query_gains_,
                         turns + token * head_size_, &heads[row * head_size_]);
  }
  const Cache& cache = caches_[group];
  const briskgemm::Matrix keys(cache.keys.data(), positions, head_size_);
  const briskgemm::Matrix values(cache.values.data(), positions, head_size_);
  const briskgemm::Matrix head_matrix(heads.data(), rows, head_size_);
  const briskgemm::Matrix score_matrix(scores.data(), rows, positions);

  briskgemm::matmul(head_matrix, keys.transposed(), score_matrix,
                    {.alpha = 1 / std::sqrt(static_cast<float>(head_size_))});
  for (int row = 0; row < rows; ++row) {
    const std::span<float> weights(&scores[static_cast<std::size_t>(row) * positions], positions);
    const int visible = first + row / group_size_ + 1;
    softmax(weights.first(visible));
    std::ranges::fill(weights.subspan(visible), 0);
  }
  briskgemm::matmul(score_matrix, values, head_matrix);

  for (int token = 0; token < tokens; ++token) {
    std::copy_n(&heads[token * group_width], group_width,
                output + token * heads_ * head_size_ + group * group_width);
  }
}

}  // namespace llm
