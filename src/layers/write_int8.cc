// Writes int8 weights with a scale for each output channel.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/rounding.h"
#include "briskgemm/detail/int8_conv.h"
#include "kernel/target.h"
#include "layers/source.h"
#include "layers/write.h"
#include "pack/int8_weights.h"
#include "quant/quantize.h"
#include "quant/rotation.h"

namespace briskgemm::detail {
namespace {

constexpr int kMostValue = 127;

// Rounds one channel, whose `weights` are `boost` times the real ones, and returns its scale.
float round_channel(const float* weights, i64 depth, float largest, float boost, i8* values) {
  if (largest == 0) {
    std::fill_n(values, depth, 0);
    return 0;
  }
  const double exact_scale = double{largest} / kMostValue / boost;
  auto scale = static_cast<float>(exact_scale);
  // A subnormal scale has so few digits that rounding it down would cut off the largest weights.
  if (scale < FLT_MIN && scale < exact_scale) scale = float_above(scale);
  constexpr Grid kGrid{.multiplier = 1, .zero_point = 0, .lowest = -128, .highest = 127};
  simd_ops<QuantizeOps>().divide_to_bytes(weights, reinterpret_cast<u8*>(values), depth, kGrid,
                                          scale * boost);
  return scale;
}

// A power of two with which rotating weights of this size neither overflows nor loses digits.
float boost_for_rotation(float largest) {
  if (largest > 0x1p100F) return 0x1p-32F;
  return largest < 0x1p-64F ? 0x1p64F : 1;
}

// Gives the values of output channels, and meanwhile writes their entries of the image's arrays.
class Channels {
 public:
  explicit Channels(const WriteJob& job)
      : depth_(job.spec.depth()),
        quantized_(std::get_if<QuantizedWeights>(&job.source.weights)),
        reals_(job.where, job.spec, job.source),
        rotated_(job.spec.rotated != 0 ? depth_ : 0),
        scales_(section<float>(job.image, job.layout.scales)),
        sums_(section<i32>(job.image, job.layout.weight_sums)),
        zero_points_(section<i32>(job.image, job.layout.zero_points)) {}

  // The result is valid until the next call.
  const i8* take(i64 first, i64 count) {
    if (quantized_ != nullptr) {
      for (i64 j = first; j < first + count; ++j) copy(j);
      return &quantized_->values[first * depth_];
    }
    rounded_.resize(count * depth_);
    for (i64 i = 0; i < count; ++i) round(first + i, &rounded_[i * depth_]);
    return rounded_.data();
  }

 private:
  i32 sum_of(const i8* values) const { return std::accumulate(values, values + depth_, 0); }

  void copy(i64 channel) {
    const i8* values = &quantized_->values[channel * depth_];
    const i8 zero_point = of_channel(quantized_->zero_points, channel);
    // Any scale is right for a dead channel, and no product of scales underflows with 0.
    const bool dead =
        std::all_of(values, values + depth_, [&](i8 value) { return value == zero_point; });
    scales_[channel] = dead ? 0 : of_channel(quantized_->scales, channel);
    sums_[channel] = sum_of(values) - depth_ * zero_point;
    if (zero_points_ != nullptr) zero_points_[channel] = i32{zero_point};
  }

  void round(i64 channel, i8* values) {
    const RealRows::Rows row = reals_.read(channel, 1);
    if (rotated_.empty()) {
      scales_[channel] = round_channel(row.weights, depth_, row.largest, 1, values);
    } else {
      const float boost = boost_for_rotation(row.largest);
      float* rotated = rotated_.data();
      std::transform(row.weights, row.weights + depth_, rotated,
                     [&](float weight) { return weight * boost; });
      simd_ops<RotationOps>().rotate(rotated, rotated, depth_);
      scales_[channel] =
          round_channel(rotated, depth_, largest_magnitude(rotated, depth_), boost, values);
    }
    sums_[channel] = sum_of(values);
  }

  int depth_;
  const QuantizedWeights* quantized_;
  RealRows reals_;
  std::vector<float> rotated_;  // Room for one channel, if the layer rotates.
  std::vector<i8> rounded_;
  float* scales_;
  i32* sums_;
  i32* zero_points_;
};

}  // namespace

void write_int8_weights(const WriteJob& job) {
  Channels channels(job);
  u8* to = job.image + job.layout.weights;
  if (job.spec.is_conv()) {
    pack_conv_weights(job.spec.shape(), channels.take(0, job.spec.out_channels), to);
  } else {
    pack_weights_by_panel(
        int8_shape(job.spec), [&](i64 first, i64 count) { return channels.take(first, count); },
        to);
  }
}

}  // namespace briskgemm::detail
