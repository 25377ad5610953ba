// The portable kernel's epilogue, with the roundings of the generated ones. For kernel.simd.cc.
#pragma once

#include "kernel/activation_steps.h"
#include "kernel/portable/tile.h"
#include "simd/fused.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// line[j] = value(j).
template <class T, class Value>
[[gnu::always_inline]] inline void set_each(Line<T>& line, Value value) {
  for (int j = 0; j < kPanelColumns; ++j) line[j] = value(j);
}

// The same for a `value` that gives the vector from j on.
template <class Value>
[[gnu::always_inline]] inline void set_vectors(Line<float>& line, Value value) {
  for (int j = 0; j < kPanelColumns; j += kLanes) store(&line[j], value(j));
}

// Performs the operations of ActivationSteps.
struct LineMath {
  using Value = Line<float>*;

  float slope;

  static float at(Value value, int j) { return (*value)[j]; }
  static float at(float constant, int /*j*/) { return constant; }
  static Floats from(Value value, int j) { return load<Floats>(&(*value)[j]); }
  static Floats from(float constant, int /*j*/) { return splat(constant); }

  static void set(Value to, float k) {
    set_each(*to, [&](int) { return k; });
  }
  void set_slope(Value to) const { set(to, slope); }
  static void abs(Value to, Value a) {
    set_each(*to, [&](int j) { return __builtin_fabsf(at(a, j)); });
  }
  static void add(Value to, Value a, auto b) {
    set_each(*to, [&](int j) { return at(a, j) + at(b, j); });
  }
  static void multiply(Value to, Value a, auto b) {
    set_each(*to, [&](int j) { return at(a, j) * at(b, j); });
  }
  static void divide(Value to, Value a, auto b) {
    set_each(*to, [&](int j) { return at(a, j) / at(b, j); });
  }
  static void min(Value to, Value a, auto b) {
    set_each(*to, [&](int j) { return lesser(at(a, j), at(b, j)); });
  }
  static void max(Value to, Value a, auto b) {
    set_each(*to, [&](int j) { return greater(at(a, j), at(b, j)); });
  }
  static void add_product(Value to, Value a, auto b) {
    set_vectors(*to,
                [&](int j) { return fused_multiply_add(from(a, j), from(b, j), from(to, j)); });
  }
  static void subtract_product(Value to, Value a, auto b) {
    set_vectors(*to,
                [&](int j) { return fused_multiply_add(-from(a, j), from(b, j), from(to, j)); });
  }
  static void multiply_then_add(Value to, Value a, auto b) {
    set_vectors(*to,
                [&](int j) { return fused_multiply_add(from(to, j), from(a, j), from(b, j)); });
  }
  static void bits_to_exponent(Value to) {
    set_each(*to, [&](int j) { return as<float>(as<u32>(at(to, j)) << 23); });
  }
};

inline void scale(const Tile& tile, int i, Line<float>& y) {
  const EpilogueKey key = tile.key.epilogue;
  if (key.row_scales) LineMath::multiply(&y, &y, tile.args.row_scales[tile.row + i]);

  Line<float> biases{};
  if (key.bias != Bias::kNone) biases = tile.constants(tile.args.epilogue->biases);
  if (key.bias == Bias::kAdded) LineMath::add(&y, &y, &biases);
  if (key.bias == Bias::kScaled) {
    Line<float> bias_scales = tile.constants(tile.args.epilogue->bias_scales);
    LineMath::add_product(&y, &biases, &bias_scales);
  }

  if (!key.scales) return;
  Line<float> scales = tile.constants(tile.args.epilogue->scales);
  if (key.row_boosts) LineMath::multiply(&scales, &scales, tile.args.row_boosts[tile.row + i]);
  if (key.bias == Bias::kAfterScale) {
    LineMath::multiply_then_add(&y, &scales, &biases);
  } else {
    LineMath::multiply(&y, &y, &scales);
  }
}

// Flipping this bit turns a signed byte into that byte plus 128.
inline int sign_bit(Output output) { return output == Output::kInt8 ? 0x80 : 0; }

// A byte residual comes less its zero point.
inline Line<float> read_residual(const Tile& tile, int i) {
  const u8* from = tile.c(i) + tile.args.residual_offset;
  const Output output = tile.key.epilogue.output;
  if (output == Output::kFloat) return tile.read<float>(from);
  const Line<u8> bytes = tile.read<u8>(from);
  const i32 zero_point = tile.args.epilogue->residual_zero_point + sign_bit(output);
  Line<float> residual;
  set_each(residual,
           [&](int j) { return static_cast<float>((bytes[j] ^ sign_bit(output)) - zero_point); });
  return residual;
}

inline void store_floats(const Tile& tile, int i, Line<float>& y) {
  const EpilogueKey key = tile.key.epilogue;
  if (key.bounds != Bounds::kNone) {
    const float min = tile.args.epilogue->min;
    const float max = tile.args.epilogue->max;
    set_each(y, [&](int j) { return lesser(max, greater(min, y[j])); });
  }
  if (key.residual == Residual::kMultiplied) {
    Line<float> gate = read_residual(tile, i);
    LineMath::multiply(&y, &y, &gate);
  }
  tile.write(i, y);
}

inline void store_bytes(const Tile& tile, int i, Line<float>& y) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves no bits for a fraction.
  const EpilogueArgs& args = *tile.args.epilogue;
  if (tile.key.epilogue.function != ActivationFunction::kNone) {
    LineMath::multiply(&y, &y, args.after_function_scale);
  }
  const i32 zero_point = static_cast<i16>(args.zero_point_words);
  const i32 min = args.min_bytes & 0xff;
  const i32 max = args.max_bytes & 0xff;
  const int flip = sign_bit(tile.key.epilogue.output);
  Line<u8> bytes;
  set_each(bytes, [&](int j) {
    const float capped = lesser(greater(y[j], -kConversionCap), kConversionCap);
    const i32 level = static_cast<i32>(capped + kRounder - kRounder) + zero_point;
    return static_cast<u8>(lesser(greater(level, min), max) ^ flip);
  });
  tile.write(i, bytes);
}

// Finishes and stores row i of the tile.
[[gnu::noinline]] inline void finish_floats(const Tile& tile, int i, Line<float> y) {
  const EpilogueKey key = tile.key.epilogue;
  scale(tile, i, y);
  if (key.residual == Residual::kAdded) {
    Line<float> residual = read_residual(tile, i);
    LineMath::add_product(&y, &residual, tile.args.epilogue->residual_scale);
  }
  if (key.function != ActivationFunction::kNone) {
    LineMath math{tile.args.epilogue->slope};
    Line<float> temporaries[3];
    ActivationSteps(math, &temporaries[0], &temporaries[1], &temporaries[2])
        .apply(key.function, &y);
  }
  if (key.output == Output::kFloat) {
    store_floats(tile, i, y);
  } else {
    store_bytes(tile, i, y);
  }
}

// The same for integer sums, which wrap. `lane_sums` are the row terms of the readings in which
// each column has its own.
[[gnu::noinline]] inline void finish_integers(const Tile& tile, int i, Line<u32> x,
                                              Line<u32> lane_sums) {
  const KernelKey key = tile.key;
  const auto add = [&](const Line<u32>& terms) {
    set_each(x, [&](int j) { return x[j] + terms[j]; });
  };
  if (key.tile.partial) add(tile.partial<u32>(i));
  if (key.tile.starts) add(tile.constants(static_cast<const u32*>(tile.args.epilogue->starts)));
  if (key.epilogue.row_terms) {
    if (key.access.reading != Reading::kOwnLaneSummed && !slides(key.access.reading)) {
      set_each(lane_sums, [&](int) { return tile.args.row_terms[tile.row + i]; });
    }
    const Line<i32> factors = tile.constants(tile.args.epilogue->factors);
    set_each(x, [&](int j) { return x[j] - lane_sums[j] * factors[j]; });
  }
  if (key.epilogue.output == Output::kInt32) return tile.write(i, x);

  Line<float> y;
  set_each(y, [&](int j) { return static_cast<float>(static_cast<i32>(x[j])); });
  finish_floats(tile, i, y);
}

}  // namespace
}  // namespace briskgemm
