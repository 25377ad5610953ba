#include "blocks.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "half.h"

namespace compare {
namespace {

// The error of one output, in the unit that block_verdict() describes.
double relative_error(const Case& c, std::size_t row, std::size_t column) {
  double want = 0;
  double variance = 0;
  for (int start = 0; start < c.k; start += kBlockSize) {
    const double scale = half_value(c.block_scales[(column * c.k + start) / kBlockSize]);
    double peak = 0;
    double weight_squares = 0;
    for (int i = start; i < start + kBlockSize; ++i) {
      const double activation = c.a_float[row * c.k + i];
      const double weight = c.b[column * c.k + i] * scale;
      want += activation * weight;
      weight_squares += weight * weight;
      peak = std::max(peak, std::abs(activation));
    }
    const double step = peak / 127;
    variance += weight_squares * step * step / 12;
  }
  return std::abs(c.c_float[row * c.n + column] - want) / std::sqrt(variance);
}

}  // namespace

void fill_blocks(Case& c) {
  const bool is_q4 = c.kind == "q4";
  if (is_q4) {
    for (std::int8_t& weight : c.b) {
      weight = static_cast<std::int8_t>(std::clamp(std::lrint(weight / 11.0), -8L, 7L));
    }
  }
  // Activations are as in a language model: a bell curve, and a few channels 16 times as large.
  std::mt19937 random(7);
  std::normal_distribution<float> bell;
  for (std::size_t i = 0; i < c.a_float.size(); ++i) {
    const bool is_outlier = i % c.k % 251 == 100;
    c.a_float[i] = bell(random) * (is_outlier ? 16.0F : 1.0F);
  }
  // Scales are from 1/256 to 1/64. GGUF's Q4_0 gives them either sign.
  c.block_scales.resize(c.b.size() / kBlockSize);
  for (std::uint16_t& scale : c.block_scales)
    scale = 0x1c00 + (random() & (is_q4 ? 0x87ff : 0x7ff));
}

std::vector<float> float_scales(const Case& c) {
  std::vector<float> scales(c.block_scales.size());
  std::transform(c.block_scales.begin(), c.block_scales.end(), scales.begin(), half_value);
  return scales;
}

std::string unsigned_codes(const Case& c) {
  const bool is_q4 = c.kind == "q4";
  std::string bytes(is_q4 ? c.b.size() / 2 : c.b.size(), 0);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] =
        static_cast<char>(is_q4 ? (c.b[2 * i] + 8) | (c.b[2 * i + 1] + 8) << 4 : c.b[i] + 128);
  }
  return bytes;
}

std::string block_verdict(const Case& c) {
  constexpr int kSamples = 400;
  std::mt19937 random(11);
  double largest = relative_error(c, c.m - 1, c.n - 1);
  double squares = largest * largest;
  for (int sample = 1; sample < kSamples; ++sample) {
    const std::size_t row = random() % c.m;
    const double error = relative_error(c, row, random() % c.n);
    squares += error * error;
    largest = std::max(largest, error);
  }
  const double rms = std::sqrt(squares / kSamples);
  return (rms <= 1.4 && largest <= 7 ? "ok " : "wrong ") + std::to_string(rms);
}

}  // namespace compare
