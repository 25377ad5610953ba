// Linear, GatedLinear and Conv with any weights and any epilogue, chosen at run time.
#pragma once

#include <vector>

#include "briskgemm/detail/layer.h"
#include "support/layer_oracle.h"
#include "support/trial.h"

namespace briskgemm::test {

struct ConvCase;

// The form in which a layer is given its weights.
enum class WeightSource : u8 { kFloats, kQuantized, kBlocks, kGguf };

enum class ResidualUse : u8 { kNone, kApart, kInOutput };

// A Linear<float>. With weights in blocks, the source is not kFloats.
struct LinearCase {
  int rows = 13;
  int columns = 37;
  int depth = 70;
  LayerWeightType type = LayerWeightType::kInt8;
  WeightSource source = WeightSource::kFloats;

  // Of integer weights.
  int block_size = 32;
  bool float_scales = false;
  bool zero_points = false;
  // Each value and each input is at an end of its range, where narrow sums would overflow.
  bool extremes = false;

  bool bias = true;
  Activation activation{};
  ResidualUse residual = ResidualUse::kNone;
  // The layer is the gate of a GatedLinear, whose other half has the other kind of scales.
  bool gated = false;
  Guard guard = Guard::kBehind;
};

TrialPtr linear_trial(const LinearCase& linear);

// Draws the weights that `linear` describes.
IntegerWeights random_integer_weights(const LinearCase& linear, Random& random);

// Keeps the sizes and the weights of `linear`, and draws the rest.
LinearCase with_random_epilogue(LinearCase linear, Random& random);

// A layer with byte input.
struct StaticCase {
  detail::Element input = detail::Element::kUint8;
  detail::Element output = detail::Element::kUint8;
  bool zero_points = false;
  bool per_tensor = false;  // One scale, and one zero point, for all channels.
  bool bias = true;
  Activation activation{};
  ResidualUse residual = ResidualUse::kNone;
};

// A Conv of the given geometry, or a Linear with a row for each image if that has no axes.
TrialPtr static_trial(const ConvCase& geometry, const StaticCase& layer);

// One small layer for each kind of weights.
std::vector<LinearCase> every_linear_kind();

// Some of each class, with `rows` x `columns` results where that applies.
std::vector<TrialPtr> every_layer(int rows, int columns);

}  // namespace briskgemm::test
