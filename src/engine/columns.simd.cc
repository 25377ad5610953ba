#include "engine/columns.h"

#include "simd/lanes.h"

namespace briskgemm {
namespace {

using fbgemm::QuantizationGranularity;
using Dwords = Vector<u32>;

// Reads one vector of columns from an array. Lanes past `count` get `filler`.
template <bool kWhole, bool kPerChannel>
struct Reader {
  i64 first;
  i32 count;
  u32 columns_per_scale;  // 0 if one scale serves all.

  template <class T>
  Vector<T> per_column(const T* array, T filler = 0) const {
    if constexpr (kWhole) return load<Vector<T>>(array + first);
    const auto values = load_first<Vector<T>>(array + first, count * sizeof(T));
    return lane_numbers() < count ? values : splat(filler);
  }

  template <class T>
  Vector<T> per_scale(const T* array, T filler = 0) const {
    const u32 width = columns_per_scale;
    if (kPerChannel || width == 1) return per_column(array, filler);
    if (width == 0) return splat(*array);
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

bool any(Ints lanes) {
#ifdef __AVX512F__
  return _mm512_test_epi32_mask(as<__m512i>(lanes), as<__m512i>(lanes)) != 0;
#else
  return reduce(lanes, [](auto a, auto b) { return a | b; }) != 0;
#endif
}

Ints size_bits(Floats value) { return as<Ints>(value) & 0x7fffffff; }

// Takes one field of the panels at a time, so that no loop has a choice to make.
template <bool kPerChannel>
ColumnFacts prepare_with(const Epilogue& e, i64 first, i64 count, ColumnPanel* to) {
  const u32 columns_per_scale =
      e.granularity == QuantizationGranularity::GROUP ? e.columns_per_group : 0;
  const auto fill = [&](auto field, auto make) __attribute__((always_inline)) {
    ColumnPanel* panel = to;
    i64 column = first;
    for (const i64 end = first + (count & -kPanelColumns); column < end; ++panel) {
      for (int lane = 0; lane < kPanelColumns; lane += kLanes, column += kLanes) {
        store(panel->*field + lane,
              make(Reader<true, kPerChannel>{column, kLanes, columns_per_scale}));
      }
    }
    for (int lane = 0; count % kPanelColumns != 0 && lane < kPanelColumns; lane += kLanes) {
      const auto lanes = static_cast<i32>(lesser<i64>(first + count - column, kLanes));
      store(panel->*field + lane,
            make(Reader<false, kPerChannel>{column, lanes, columns_per_scale}));
      column += lanes;
    }
  };

  const u32 a_factor = -static_cast<u32>(e.a_zero_point);
  const i32* const offsets = a_factor != 0 ? e.column_offsets : nullptr;
  const i32* const int_bias = e.int_bias;
  fill(&ColumnPanel::start, [=](auto read) {
    const auto column = [&](const i32* array) {
      return array != nullptr ? as<Dwords>(read.per_column(array)) : Dwords{};
    };
    return column(int_bias) + a_factor * column(offsets);
  });

  Ints factors{}, largest_scale{}, largest_bias{};
  if (const i32* const zero_points = e.b_zero_points) {
    fill(&ColumnPanel::factor, [&](auto read) {
      const Ints factor = read.per_scale(zero_points);
      factors |= factor;
      return factor;
    });
  }

  const float *const scales = e.scales, *const bias = e.float_bias,
                     *const bias_scales = e.bias_scales;
  const auto noted = [](Ints& largest, Floats value) {
    largest = greater(largest, size_bits(value));
    return value;
  };
  const auto fill_bias = [&] {
    fill(&ColumnPanel::bias, [&](auto read) { return noted(largest_bias, read.per_column(bias)); });
  };
  if (e.output == Output::kFloat) {
    fill(&ColumnPanel::scale,
         [=, a_scale = e.a_scale](auto read) { return a_scale * read.per_scale(scales); });
    // Adding -0 changes nothing, not even a zero's sign.
    bias != nullptr ? fill_bias() : fill(&ColumnPanel::bias, [](auto) { return splat(-0.0F); });
  } else if (e.output != Output::kInt32) {
    fill(&ColumnPanel::scale,
         [&](auto read) { return noted(largest_scale, read.per_scale(scales)); });
    if (bias_of(e) == Bias::kScaled) {
      fill(&ColumnPanel::bias, [=](auto read) { return read.per_column(bias); });
      fill(&ColumnPanel::bias_scale, [&](auto read) {
        const Floats reciprocal = 1.0F / read.per_scale(bias_scales, 1.0F);
        noted(largest_bias, read.per_column(bias) * reciprocal);
        return reciprocal;
      });
    } else if (bias != nullptr && bias_scales != nullptr) {
      fill(&ColumnPanel::bias, [&](auto read) {
        return noted(largest_bias, read.per_column(bias) / read.per_scale(bias_scales, 1.0F));
      });
    } else if (bias != nullptr) {
      fill_bias();
    }
  }
  // Otherwise a sum with its bias is within 2^32, and scaled within 2^30.
  const Ints risky =
      (largest_scale > size_bits(splat(0.25F))) | (largest_bias > size_bits(splat(0x1p31F)));
  return {any(factors), any(risky)};
}

ColumnFacts prepare_columns(const Epilogue& epilogue, i64 first, i64 count, ColumnPanel* to) {
  return epilogue.granularity == QuantizationGranularity::OUT_CHANNEL
             ? prepare_with<true>(epilogue, first, count, to)
             : prepare_with<false>(epilogue, first, count, to);
}

}  // namespace

const ColumnOps ColumnOps::BRISKGEMM_SIMD = {prepare_columns};

}  // namespace briskgemm
