// Seeded cases over every entry point. Their results must have the same bits on every target,
// architecture and system, so their inputs must too: use no <random> or libm, and draw only
// one number in a statement, or within braces, which fix the order.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "support/hashed_trial.h"

namespace briskgemm::same_bits {

using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::uint16_t;
using std::uint8_t;
using std::vector;
using Trial = test::HashedTrial;

// Cases that share a line of hashes.txt. `run` is called once for each seed below `cases`.
struct Family {
  const char* name;
  int cases;
  void (*run)(Trial& trial);
};

std::span<const Family> fbgemm_product_families();
std::span<const Family> layer_families();
std::span<const Family> utility_families();

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Which NaN a NaN is may differ, so all are recorded as the same one.
template <class T>
void record(Trial& trial, const vector<T>& results) {
  for (const T result : results) trial.record(std::isnan(result) ? static_cast<T>(kNan) : result);
}

// Runs all thread ids of a call, one after another.
template <class Call>
void for_each_id(Trial& trial, const Call& call) {
  const int ids = trial.note("ids", trial.random.pick({1, 1, 1, 2, 5}));
  for (int id = 0; id < ids; ++id) call(id, ids);
}

// Floats of one size. Now and then a few are infinite, NaN, huge, subnormal or -0.
inline vector<float> draw_floats(Trial& trial, int count) {
  const float size = trial.random.pick({1.0F, 1.0F, 4.0F, 30.0F});
  vector<float> values = trial.random.values<float>(count, -size, size);
  if (count == 0 || !trial.note("extremes", trial.random.one_in(5))) return values;
  for (int i = 0; i < 3; ++i) {
    const float extreme = trial.random.pick({kInfinity, -kInfinity, kNan, 3e38F, -1e-41F, -0.0F});
    values[trial.random.between(0, count - 1)] = extreme;
  }
  return values;
}

// Small activations and weights let a CPU without VNNI add in 16 bits.
inline vector<uint8_t> draw_activations(Trial& trial, int count) {
  return trial.random.values<uint8_t>(count, 0, trial.random.pick({255, 255, 127, 15}));
}

inline vector<int8_t> draw_weights(Trial& trial, int count) {
  const int most = trial.note("largest_weight", trial.random.pick({127, 127, 63, 15, 3}));
  return trial.random.values<int8_t>(count, -most - 1, most);
}

struct ProductSize {
  int rows;
  int columns;
  int depth;
};

// Each kind of size reaches other kernels. Larger weights need less depth to outgrow a cache.
inline ProductSize draw_product_size(Trial& trial, int weight_bytes = 1) {
  const auto within = [&](ProductSize least, ProductSize most) {
    return ProductSize{trial.choose("rows", least.rows, most.rows),
                       trial.choose("columns", least.columns, most.columns),
                       trial.choose("depth", least.depth, most.depth)};
  };
  switch (trial.random.between(0, 11)) {
    case 0:  // Narrow outputs.
      return within({4, 1, 64}, {50, 8, 200});
    case 1:  // Few rows with large weights.
      return within({1, 130, 340 / weight_bytes}, {4, 200, 400 / weight_bytes});
    case 2:  // Several tiles of rows with large weights.
      return within({9, 100, 440 / weight_bytes}, {14, 130, 480 / weight_bytes});
    case 3:  // Deep.
      return within({1, 1, 1030}, {8, 20, 1300});
    case 4:  // Tall.
      return within({100, 1, 1}, {220, 36, 20});
    default:
      return within({1, 1, 1}, {18, 70, 100});
  }
}

enum class ConvKind { kDense, kPointwise, kWinograd, kDepthwise, kGrouped, kTransposed };

// A convolution in two dimensions, which both interfaces can describe.
struct ConvSize {
  struct Axis {
    int input, kernel, stride, dilation, pad_before, pad_after;
  };
  int images, groups, inputs, outputs;  // The last two count the channels of one group.
  Axis height, width;
  bool transposed;

  int in_channels() const { return groups * inputs; }
  int out_channels() const { return groups * outputs; }
  int depth() const { return height.kernel * width.kernel * inputs; }
  int input_count() const { return images * height.input * width.input * in_channels(); }
};

ConvSize draw_conv_size(Trial& trial, ConvKind kind);

}  // namespace briskgemm::same_bits
