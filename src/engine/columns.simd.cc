#include "engine/columns.h"

#include <cfloat>

#include "simd/permute.h"

namespace briskgemm {
namespace {

using detail::Granularity;
using Dwords = Vector<u32>;

// Reads one vector of columns from an array. Lanes past `count` get `filler`.
template <bool kWhole, bool kPerColumn>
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
    if (kPerColumn || width == 1) return per_column(array, filler);
    if (width == 0) return splat(*array);
    u32 group = static_cast<u32>(first) / width;
    u32 column = static_cast<u32>(first) % width;
    if (column + count <= width) return splat(array[group]);
    Vector<T> values = splat(filler);
    for (int lane = 0; lane < count; ++lane) {
      values[lane] = array[group];
      if (++column < width) continue;
      column = 0;
      ++group;
    }
    return values;
  }
};

// Calls visit(reader, the index of its first column among the `count`) for each vector.
template <bool kPerColumn, class Visit>
[[gnu::always_inline]] inline void each_vector(i64 first, i64 count, u32 columns_per_scale,
                                               Visit visit) {
  i64 at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    visit(Reader<true, kPerColumn>{first + at, kLanes, columns_per_scale}, at);
  }
  if (at < count) {
    const auto rest = static_cast<i32>(count - at);
    visit(Reader<false, kPerColumn>{first + at, rest, columns_per_scale}, at);
  }
}

// Magnitudes of floats are ordered like these bits, with NaN above infinity.
Ints size_bits(Floats value) { return as<Ints>(value) & INT32_MAX; }

Dwords magnitude(Ints value) { return value < 0 ? -as<Dwords>(value) : as<Dwords>(value); }

// Takes one array at a time, so that no loop has a choice to make.
template <bool kPerColumn>
class Preparation {
 public:
  Preparation(const Epilogue& epilogue, i64 first, i64 count, u8* storage, EpilogueArgs& args)
      : e_(epilogue), first_(first), count_(count), storage_(storage), args_(args) {}

  [[gnu::always_inline]] ColumnFacts run(i64 depth) {
    prepare_starts();
    if (e_.b_zero_points != nullptr) {
      args_.factors = per_column(e_.b_zero_points, [&](Ints zero_points) {
        largest_factor_ = greater(largest_factor_, magnitude(zero_points));
      });
    }
    if (e_.output == Output::kFloat) {
      prepare_for_floats();
    } else if (e_.output != Output::kInt32) {
      prepare_for_bytes();
    }
    // Without caps, a sum with its bias is within 2^32, and scaled within 2^30.
    const Ints too_large =
        (largest_scale_ > size_bits(splat(0.25F))) | (largest_bias_ > size_bits(splat(0x1p31F)));
    return {.any_factor = any_lane(as<Ints>(largest_factor_)),
            .needs_caps = any_lane(too_large),
            .odd_bias = any_lane(largest_bias_ > size_bits(splat(FLT_MAX))),
            .needs_care = any_lane(may_wrap(depth) | odd_scale_)};
  }

 private:
  template <class Visit>
  [[gnu::always_inline]] void each(Visit visit) const {
    const u32 columns_per_scale = e_.granularity == Granularity::kGroup ? e_.columns_per_group : 0;
    each_vector<kPerColumn>(first_, count_, columns_per_scale, visit);
  }

  // Makes a new array of what make(reader) gives.
  template <class T, class Make>
  [[gnu::always_inline]] const T* fill(Make make) {
    T* const array = reinterpret_cast<T*>(storage_);
    storage_ += round_up(count_, kPanelColumns) * sizeof(T);
    each([&](auto read, i64 at) { store(array + at, make(read)); });
    return array;
  }

  // An array with an entry for each scale, as one with an entry for each column. note(vector) sees
  // all its values.
  template <class T, class Note>
  [[gnu::always_inline]] const T* per_column(const T* array, Note note) {
    if constexpr (kPerColumn) {
      each([&](auto read, i64) { note(read.per_column(array)); });
      return array + first_;
    } else {
      return fill<T>([&](auto read) {
        const Vector<T> values = read.per_scale(array);
        note(values);
        return values;
      });
    }
  }

  [[gnu::always_inline]] void prepare_starts() {
    const u32 factor = -static_cast<u32>(e_.a_zero_point);
    const i32* const offsets = factor != 0 ? e_.column_offsets : nullptr;
    const i32* const biases = e_.int_bias;
    args_.starts = nullptr;
    if (offsets == nullptr && biases == nullptr) return;
    args_.starts = fill<u32>([&](auto read) {
      const auto term = [&](const i32* array, Dwords& largest) {
        if (array == nullptr) return Dwords{};
        const Ints values = read.per_column(array);
        largest = greater(largest, magnitude(values));
        return as<Dwords>(values);
      };
      return term(biases, largest_int_bias_) + factor * term(offsets, largest_offset_);
    });
  }

  [[gnu::always_inline]] void prepare_for_floats() {
    if (e_.float_bias != nullptr) args_.biases = e_.float_bias + first_;
    const float a_scale = e_.a_scale;
    const float* const scales = e_.scales;
    if (a_scale == 1) {
      args_.scales = per_column(scales, [](Floats) {});
      return;
    }
    args_.scales = fill<float>([&](auto read) {
      const Floats scale = read.per_scale(scales);
      const Floats product = a_scale * scale;
      const Ints size = size_bits(product);
      odd_scale_ |= (size > size_bits(splat(FLT_MAX))) |
                    ((size < size_bits(splat(FLT_MIN))) & (size_bits(scale) != 0));
      return product;
    });
  }

  [[gnu::always_inline]] void prepare_for_bytes() {
    args_.scales = per_column(e_.scales, [&](Floats scale) {
      largest_scale_ = greater(largest_scale_, size_bits(scale));
    });
    const float* const biases = e_.float_bias;
    const float* const bias_scales = e_.bias_scales;
    if (biases == nullptr) return;
    const auto note = [&](Floats bias) {
      largest_bias_ = greater(largest_bias_, size_bits(bias));
      return bias;
    };
    args_.biases = biases + first_;
    if (bias_of(e_) == Bias::kScaled) {
      args_.bias_scales = fill<float>([&](auto read) {
        const Floats reciprocal = 1.0F / read.per_scale(bias_scales, 1.0F);
        note(read.per_column(biases) * reciprocal);
        return reciprocal;
      });
    } else if (bias_scales != nullptr) {
      args_.biases = fill<float>([&](auto read) {
        return note(read.per_column(biases) / read.per_scale(bias_scales, 1.0F));
      });
    } else {
      each([&](auto read, i64) { note(read.per_column(biases)); });
    }
  }

  // Whatever the activations, a sum with all its terms is within the bound that this works out.
  [[gnu::always_inline]] Ints may_wrap(i64 depth) const {
    const auto at_most = [](Dwords magnitudes) {
      return __builtin_convertvector(as<Ints>(lesser(magnitudes, splat<u32>(INT32_MAX))), Floats);
    };
    const float a_zero_point = __builtin_fabsf(static_cast<float>(e_.a_zero_point));
    const Floats bound = at_most(largest_int_bias_) + a_zero_point * at_most(largest_offset_) +
                         static_cast<float>(255 * depth) * (at_most(largest_factor_) + 128);
    return bound > 0x1.ffffp30F;  // A little under 2^31, to allow for rounding.
  }

  const Epilogue& e_;
  const i64 first_;
  const i64 count_;
  u8* storage_;
  EpilogueArgs& args_;

  // Over the columns that each lane has met.
  Dwords largest_int_bias_{};
  Dwords largest_offset_{};
  Dwords largest_factor_{};
  Ints largest_scale_{};
  Ints largest_bias_{};
  Ints odd_scale_{};
};

ColumnFacts prepare_columns(const Epilogue& epilogue, i64 first, i64 count, i64 depth, u8* storage,
                            EpilogueArgs& args) {
  if (epilogue.granularity == Granularity::kColumn) {
    return Preparation<true>(epilogue, first, count, storage, args).run(depth);
  }
  return Preparation<false>(epilogue, first, count, storage, args).run(depth);
}

bool any_suspect_column(const Epilogue& epilogue, i64 columns, i64 scales) {
  Dwords outside{};
  if (epilogue.b_zero_points != nullptr) {
    each_vector<true>(0, scales, 0, [&](auto read, i64) {
      outside |= as<Dwords>(read.per_column(epilogue.b_zero_points)) + 128;
    });
  }
  // Between these limits, no quotient overflows.
  Ints smallest = splat(INT32_MAX);
  Ints largest{};
  if (epilogue.float_bias != nullptr && epilogue.bias_scales != nullptr) {
    each_vector<true>(0, scales, 0, [&](auto read, i64) {
      const Ints size = size_bits(read.per_column(epilogue.bias_scales, 1.0F));
      smallest = lesser(smallest, size);
      largest = greater(largest, size);
    });
    each_vector<true>(0, columns, 0, [&](auto read, i64) {
      largest = greater(largest, size_bits(read.per_column(epilogue.float_bias)));
    });
  }
  return any_lane(as<Ints>(outside >> 8) | (smallest < size_bits(splat(0x1p-60F))) |
                  (largest > size_bits(splat(0x1p60F))));
}

u32 largest_magnitude_in(const i32* values, i64 rows, i64 columns, i64 ld) {
  Dwords largest{};
  for (i64 row = 0; row < rows; ++row) {
    each_vector<true>(row * ld, columns, 0, [&](auto read, i64) {
      largest = greater(largest, magnitude(read.per_column(values)));
    });
  }
  return reduce(largest, [](auto a, auto b) { return greater(a, b); });
}

}  // namespace

const ColumnOps ColumnOps::BRISKGEMM_SIMD = {prepare_columns, any_suspect_column,
                                             largest_magnitude_in};

}  // namespace briskgemm
