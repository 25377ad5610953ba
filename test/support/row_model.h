// The formats and the formulas of docs/embedding-bags.md, one element at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "base/numbers.h"
#include "briskgemm/embedding_options.h"
#include "fbgemm/FloatConversion.h"
#include "support/random.h"

namespace briskgemm::test {

using Bytes = std::vector<u8>;

inline constexpr RowType kRowTypes[] = {RowType::kFloat32, RowType::kFloat16, RowType::kBfloat16,
                                        RowType::kInt8,    RowType::kInt4,    RowType::kInt2};

inline int bits_of_type(RowType type) {
  constexpr int kBits[] = {32, 16, 16, 8, 4, 2};
  return kBits[std::to_underlying(type)];
}

// `type` is one of the float types.
inline float read_number(RowType type, const u8* from) {
  float value = 0;
  u16 bits = 0;
  if (type == RowType::kFloat32) {
    std::memcpy(&value, from, 4);
    return value;
  }
  std::memcpy(&bits, from, 2);
  return type == RowType::kFloat16 ? fbgemm::cpu_half2float(bits) : fbgemm::cpu_bf162float(bits);
}

inline void write_number(RowType type, u8* to, float value) {
  if (type == RowType::kFloat32) {
    std::memcpy(to, &value, 4);
    return;
  }
  const u16 bits = type == RowType::kFloat16 ? fbgemm::cpu_float2half_rn(value)
                                             : fbgemm::cpu_float2bfloat16(value);
  std::memcpy(to, &bits, 2);
}

inline float rounded_to_half(float value) {
  return fbgemm::cpu_half2float(fbgemm::cpu_float2half_rn(value));
}

struct RowModel {
  RowType type;
  int dim;
  bool pair_is_first = false;
  bool pair_is_half = pair_is_first || type != RowType::kInt8;

  int bits() const { return bits_of_type(type); }
  bool has_codes() const { return bits() <= 8; }
  RowType pair_type() const { return pair_is_half ? RowType::kFloat16 : RowType::kFloat32; }
  int pair_bytes() const { return has_codes() ? bits_of_type(pair_type()) / 4 : 0; }
  int value_bytes() const { return (dim * bits() + 7) / 8; }
  int bytes() const { return value_bytes() + pair_bytes(); }
  int values_at() const { return pair_is_first ? pair_bytes() : 0; }
  int scale_at() const { return pair_is_first ? 0 : value_bytes(); }
  int bias_at() const { return scale_at() + pair_bytes() / 2; }

  float scale(const u8* row) const { return read_number(pair_type(), row + scale_at()); }
  float bias(const u8* row) const { return read_number(pair_type(), row + bias_at()); }

  // A number, or a code.
  float value(const u8* row, int column) const {
    const u8* at = row + values_at() + column * bits() / 8;
    if (!has_codes()) return read_number(type, at);
    return static_cast<float>(*at >> (column * bits() % 8) & ((1 << bits()) - 1));
  }

  float dequantized(const u8* row, int column) const {
    return has_codes() ? std::fma(scale(row), value(row, column), bias(row)) : value(row, column);
  }

  float add_to(float sum, const u8* row, int column, float weight) const {
    if (!has_codes()) return std::fma(weight, value(row, column), sum);
    return std::fma(weight * scale(row), value(row, column), sum + weight * bias(row));
  }

  void fill_at_random(Random& random, u8* row) const {
    if (!has_codes()) {
      for (int i = 0; i < dim; ++i) write_number(type, row + i * bits() / 8, random.real(-3, 3));
      return;
    }
    for (int i = 0; i < value_bytes(); ++i) row[values_at() + i] = static_cast<u8>(random.bits());
    write_number(pair_type(), row + scale_at(), random.real(-1, 1));
    write_number(pair_type(), row + bias_at(), random.real(-1, 1));
  }

  // `row` starts as zeros.
  void quantize(const float* values, float least, float greatest, u8* row) const {
    const auto top = static_cast<float>((1 << bits()) - 1);
    float row_bias = least;
    float row_scale = (greatest - least) / top;
    float inverse = top / (greatest - least + 1e-8F);
    if (pair_is_half) {
      row_bias = rounded_to_half(least);
      row_scale = rounded_to_half((greatest - row_bias) / top);
      if (row_scale == 0) row_scale = 1;
      inverse = 1 / row_scale;
    }
    write_number(pair_type(), row + scale_at(), row_scale);
    write_number(pair_type(), row + bias_at(), row_bias);
    for (int i = 0; i < dim; ++i) {
      const float inside = std::isnan(values[i]) ? least : std::clamp(values[i], least, greatest);
      const float code = std::clamp(std::nearbyint((inside - row_bias) * inverse), 0.0F, top);
      row[i * bits() / 8] |= static_cast<int>(code) << (i * bits() % 8);
    }
  }

  Bytes quantize(const std::vector<float>& table) const {
    Bytes rows(table.size() / dim * bytes());
    for (std::size_t row = 0; row < table.size() / dim; ++row) {
      const float* values = &table[row * dim];
      const auto [least, greatest] =
          std::minmax_element(values, values + dim, [](float a, float b) {
            return a < b || (a == b && std::signbit(a) && !std::signbit(b));
          });
      quantize(values, *least, *greatest, &rows[row * bytes()]);
    }
    return rows;
  }
};

}  // namespace briskgemm::test
