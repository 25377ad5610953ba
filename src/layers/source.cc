#include "layers/source.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/check.h"
#include "kernel/target.h"
#include "layers/gguf.h"
#include "layers/image.h"
#include "quant/convert.h"
#include "quant/quantize.h"

namespace briskgemm::detail {
namespace {

// One of `values` is not finite. They are the elements of `name` from `first` on.
[[noreturn]] void fail_on_not_finite(const char* where, const char* name, const float* values,
                                     i64 first) {
  i64 i = 0;
  while (std::isfinite(values[i])) ++i;
  fail(where, ": ", name, "[", first + i, "] is ", values[i], ", but must be finite");
}

// Has a call operator for each kind of weights.
class WeightCheck {
 public:
  WeightCheck(const char* where, const LayerSpec& spec) : where_(where), spec_(spec) {}

  template <class T>
  void check_array(const char* name, Span<T> array, i64 size) const {
    if (std::cmp_not_equal(array.size(), size)) {
      fail(where_, ": ", name, " has ", array.size(), " elements, but the options call for ", size);
    }
    check_not_null(where_, name, array.data());
  }

  void operator()(Span<const float> weights) const { check_array("weights", weights, count()); }
  void operator()(Float16Weights weights) const {
    check_array("weights.bits", weights.bits, count());
  }
  void operator()(Bfloat16Weights weights) const {
    check_array("weights.bits", weights.bits, count());
  }

  void operator()(const QuantizedWeights& weights) const {
    if (spec_.weight_type() != WeightType::kInt8) fail_on_type("QuantizedWeights need kInt8");
    check_array("weights.values", weights.values, count());
    check_channel_array("weights.scales", weights.scales);
    if (!weights.zero_points.empty()) {
      check_channel_array("weights.zero_points", weights.zero_points);
    }
    for (i64 j = 0; j < std::ssize(weights.scales); ++j) {
      check_channel_scale(where_, j, weights.scales[j]);
    }
  }

  void operator()(const BlockWeights& weights) const {
    if (!spec_.asks_for_blocks()) fail_on_type("BlockWeights need kInt4Blocks or kInt8Blocks");
    if (weights.block_size <= 0 || weights.block_size % kChunkDepth != 0) {
      fail(where_, ": weights.block_size is ", weights.block_size,
           ", but must be a positive multiple of ", kChunkDepth);
    }
    const i64 blocks = ceil_div(spec_.in_channels, weights.block_size) * spec_.out_channels;
    check_array("weights.values", weights.values, count());
    check_array("weights.scales", weights.scales, blocks);
    if (!weights.zero_points.empty()) {
      check_array("weights.zero_points", weights.zero_points, blocks);
    }
    if (!std::isfinite(largest_magnitude(weights.scales.data(), blocks))) {
      fail_on_not_finite(where_, "weights.scales", weights.scales.data(), 0);
    }
    if (spec_.weight_type() == WeightType::kInt4Blocks) check_four_bits(weights.values);
  }

  void operator()(GgufWeights weights) const {
    if (!spec_.asks_for_blocks()) fail_on_type("GgufWeights need kInt4Blocks or kInt8Blocks");
    if (spec_.in_channels % kGgufBlockWeights != 0) {
      fail(where_, ": in_features is ", spec_.in_channels,
           ", but GGUF's rows hold whole blocks of ", kGgufBlockWeights);
    }
    const int bits = block_shape(spec_).format.bits();
    check_array(bits == 4 ? "weights.bytes, as Q4_0," : "weights.bytes, as Q8_0,", weights.bytes,
                count() / kGgufBlockWeights * gguf_block_bytes(bits));
  }

 private:
  i64 count() const { return i64{spec_.depth()} * spec_.out_channels; }

  [[noreturn]] void fail_on_type(const char* need) const {
    fail(where_, ": weight_type is ", name_of(spec_.weight_type()), ", but ", need);
  }

  template <class T>
  void check_channel_array(const char* name, Span<T> array) const {
    check_array(name, array, array.size() == 1 ? 1 : spec_.out_channels);
  }

  void check_four_bits(Span<const i8> values) const {
    const auto high_bits = [](i8 value) { return static_cast<u8>((value + 8) & 0xf0); };
    // A loop without an exit vectorizes.
    u8 any_high_bits = 0;
    for (const i8 value : values) any_high_bits |= high_bits(value);
    if (any_high_bits == 0) return;
    const i8* bad = std::find_if(values.begin(), values.end(), high_bits);
    fail(where_, ": weights.values[", bad - values.data(), "] is ", int{*bad},
         ", but kInt4Blocks holds -8 to 7");
  }

  const char* where_;
  const LayerSpec& spec_;
};

}  // namespace

void check_source(const char* where, const LayerSpec& spec, const LayerSource& source) {
  const WeightCheck check(where, spec);
  std::visit(check, source.weights);
  if (!source.bias.empty()) check.check_array("bias", source.bias, spec.out_channels);
}

float largest_magnitude(const float* values, i64 count) {
  float min = 0;
  float max = 0;
  simd_ops<QuantizeOps>().min_max(values, count, &min, &max);
  return std::isnan(max) ? max : std::max(-min, max);
}

RealRows::Rows RealRows::read(i64 first_row, i64 rows) {
  const float* weights = as_floats(first_row * depth_, rows * depth_);
  const float largest = largest_magnitude(weights, rows * depth_);
  if (!std::isfinite(largest)) fail_on_not_finite(where_, "weights", weights, first_row * depth_);
  return {weights, largest};
}

const float* RealRows::as_floats(i64 first, i64 count) {
  if (const auto* floats = std::get_if<Span<const float>>(&source_.weights)) {
    return floats->data() + first;
  }
  widened_.resize(count);
  const ConvertOps& ops = simd_ops<ConvertOps>();
  if (const auto* halves = std::get_if<Float16Weights>(&source_.weights)) {
    ops.from_half(&halves->bits[first], widened_.data(), count);
  } else {
    const Span<const u16> bits = std::get<Bfloat16Weights>(source_.weights).bits;
    ops.from_bfloat16(&bits[first], widened_.data(), count);
  }
  return widened_.data();
}

}  // namespace briskgemm::detail
