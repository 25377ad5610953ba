#include "gemm/columns.h"

#include "quant/lanes.h"

namespace briskgemm {
namespace {

using fbgemm::QuantizationGranularity;
using Dwords = Vector<u32>;

// Reads `count` columns from `first` on; the other lanes get `filler`.
template <bool kWhole, bool kPerChannel>
struct Reader {
  const Epilogue& epilogue;
  i64 first;
  i32 count;

  template <class T>
  Vector<T> per_column(const T* array, T filler = 0) const {
    if constexpr (kWhole) return load<Vector<T>>(array + first);
    const auto values = load_first<Vector<T>>(array + first, count * sizeof(T));
    return lane_numbers() < count ? values : splat(filler);
  }

  template <class T>
  Vector<T> per_scale(const T* array, T filler = 0) const {
    if constexpr (kPerChannel) return per_column(array, filler);
    if (epilogue.granularity == QuantizationGranularity::TENSOR) return splat(*array);
    const u32 width = epilogue.columns_per_group;
    if (width == 1) return per_column(array, filler);
    u32 group = static_cast<u32>(first) / width, column = static_cast<u32>(first) % width;
    if (count > 0 && column + count <= width) return splat(array[group]);
    Vector<T> values = splat(filler);
    for (int lane = 0; lane < count; ++lane) {
      values[lane] = array[group];
      if (++column == width) column = 0, ++group;
    }
    return values;
  }
};

template <bool kPerChannel>
ColumnFacts prepare_with(const Epilogue& source, i64 first, i64 count, ColumnPanel* to) {
  const Epilogue e = source;  // A copy that the stores below cannot alias.
  const Bias bias_kind = bias_of(e);
  const auto size_bits = [](Floats value) { return as<Ints>(value) & 0x7fffffff; };
  Ints factors{}, largest_scale{}, largest_bias{};

  const auto prepare_vector = [&]<bool kWhole>(i64 column, i32 columns) {
    const Reader<kWhole, kPerChannel> read{e, first + (kWhole ? column : lesser(column, count)),
                                           columns};
    ColumnPanel& panel = to[static_cast<u64>(column) / kPanelColumns];
    const i64 lane = static_cast<u64>(column) % kPanelColumns;

    Dwords start{};
    if (e.int_bias != nullptr) start = as<Dwords>(read.per_column(e.int_bias));
    if (e.a_zero_point != 0 && e.column_offsets != nullptr) {
      start -= static_cast<u32>(e.a_zero_point) * as<Dwords>(read.per_column(e.column_offsets));
    }
    store(panel.start + lane, start);
    if (e.b_zero_points != nullptr) {
      const Ints factor = read.per_scale(e.b_zero_points);
      store(panel.factor + lane, factor);
      factors |= factor;
    }
    if (e.output == Output::kInt32) return;

    const Floats scale = read.per_scale(e.scales);
    // Adding -0 changes nothing, not even a zero's sign.
    Floats bias = e.float_bias != nullptr ? read.per_column(e.float_bias) : splat(-0.0F);
    if (e.output == Output::kFloat) {
      store(panel.scale + lane, e.a_scale * scale);
      return store(panel.bias + lane, bias);
    }
    store(panel.scale + lane, scale);
    if (bias_kind == Bias::kScaled) {
      const Floats reciprocal = 1.0F / read.per_scale(e.bias_scales, 1.0F);
      store(panel.bias + lane, bias);
      store(panel.bias_scale + lane, reciprocal);
      bias *= reciprocal;
    } else if (bias_kind == Bias::kAdded) {
      if (e.bias_scales != nullptr) bias /= read.per_scale(e.bias_scales, 1.0F);
      store(panel.bias + lane, bias);
    }
    largest_scale = greater(largest_scale, size_bits(scale));
    largest_bias = greater(largest_bias, size_bits(bias));
  };

  i64 column = 0;
  for (; column + kLanes <= count; column += kLanes) {
    prepare_vector.template operator()<true>(column, kLanes);
  }
  for (; column < round_up(count, kPanelColumns); column += kLanes) {
    prepare_vector.template operator()<false>(column, greater<i64>(count - column, 0));
  }
  // Otherwise a sum with its bias is within 2^32, and scaled within 2^30.
  const Ints risky =
      (largest_scale > size_bits(splat(0.25F))) | (largest_bias > size_bits(splat(0x1p31F)));
  const i32 facts =
      reduce(((factors != 0) & 1) | (risky & 2), [](auto a, auto b) { return a | b; });
  return {(facts & 1) != 0, (facts & 2) != 0};
}

ColumnFacts prepare_columns(const Epilogue& epilogue, i64 first, i64 count, ColumnPanel* to) {
  return epilogue.granularity == QuantizationGranularity::OUT_CHANNEL
             ? prepare_with<true>(epilogue, first, count, to)
             : prepare_with<false>(epilogue, first, count, to);
}

}  // namespace

const ColumnOps ColumnOps::BRISKGEMM_SIMD = {prepare_columns};

}  // namespace briskgemm
