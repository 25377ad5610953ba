#include <fbgemm/FloatConversion.h>
#include <fbgemm/QuantUtils.h>
#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "parity/parity.h"

namespace {

using briskgemm::parity::Trial;
using fbgemm::float16;
using Bytes = std::vector<std::uint8_t>;

template <class T>
T number(float value) {
  if constexpr (std::is_same_v<T, float>) return value;
  return fbgemm::cpu_float2half_rn(value);
}

// Rows of all kinds: around zero and far from it, wide, narrow and constant.
template <class T>
struct Table {
  explicit Table(Trial& trial)
      : rows(trial.choose("rows", 1, 5)),
        dim(4 * trial.choose("dim/4", 1, 50)),
        has_bounds(trial.choose_flag("bounds")) {
    for (int row = 0; row < rows; ++row) {
      const float middle = trial.random.pick({0.0F, 0.3F, -77.7F, 1e-6F});
      const float reach = trial.random.pick({0.0F, 1e-7F, 1e-3F, 1.0F, 500.0F});
      for (int i = 0; i < dim; ++i)
        values.push_back(number<T>(trial.random.real(middle - reach, middle + reach) + 0.0F));
      bounds.push_back(number<T>(middle - 2 * reach));
      bounds.push_back(number<T>(middle + 3 * reach));
    }
    // FBGEMM's choice between zeros of both signs depends on where they stand.
    std::replace(values.begin(), values.end(), number<T>(-0.0F), number<T>(0.0F));
  }

  const T* given_bounds() const { return has_bounds ? bounds.data() : nullptr; }

  int rows;
  int dim;
  bool has_bounds;
  std::vector<T> values;
  std::vector<T> bounds;
};

template <class T>
void round_trip_8_bit(Trial& trial) {
  Table<T> table(trial);
  const int dim = table.dim - trial.choose("fewer", 0, 3);
  table.has_bounds = table.has_bounds && dim == table.dim;
  Bytes bytes(table.rows * (dim + 8));
  fbgemm::FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(table.values.data(), table.rows, dim,
                                                        bytes.data(), table.given_bounds());
  trial.record(bytes);
  std::vector<T> values(table.rows * dim);
  fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(bytes.data(), table.rows, dim + 8,
                                                        values.data());
  trial.record(values);
}

template <class T>
void round_trip_n_bit(Trial& trial) {
  const Table<T> table(trial);
  const int bits = trial.note("bits", trial.random.pick({2, 4, 8}));
  const int row_bytes = table.dim * bits / 8 + 4;
  Bytes bytes(table.rows * row_bytes);
  fbgemm::FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(
      bits, table.values.data(), table.rows, table.dim, bytes.data(), table.given_bounds());
  trial.record(bytes);
  std::vector<T> values(table.values.size());
  fbgemm::FusedNBitRowwiseQuantizedSBHalfToFloatOrHalf(bits, bytes.data(), table.rows, row_bytes,
                                                       values.data());
  trial.record(values);
}

PARITY_CASE(fused_8_bit_float) { round_trip_8_bit<float>(trial); }
PARITY_CASE(fused_8_bit_half) { round_trip_8_bit<float16>(trial); }
PARITY_CASE(fused_n_bit_float) { round_trip_n_bit<float>(trial); }
PARITY_CASE(fused_n_bit_half) { round_trip_n_bit<float16>(trial); }

PARITY_CASE(fused_8_bit_other_pairs) {
  const int rows = trial.choose("rows", 1, 5);
  const int dim = trial.choose("dim", 1, 100);
  const bool pair_is_last = trial.choose_flag("scale_bias_last");
  const bool pair_is_float = trial.choose_flag("quant_padding_float_type");
  const int row_bytes = dim + (pair_is_float ? 8 : 4);
  Bytes bytes = trial.random.values<std::uint8_t>(rows * row_bytes);
  // Scale and bias are of like size. FBGEMM computes a row's last dim % 8 values in doubles and
  // rounds twice, which shows if the bias is under 2^-29 of the product.
  for (int row = 0; row < rows; ++row) {
    std::uint8_t* pair = &bytes[row * row_bytes + (pair_is_last ? dim : 0)];
    const int number_bytes = pair_is_float ? 4 : 2;
    pair[number_bytes - 1] = 0x3e;
    pair[2 * number_bytes - 1] = 0xbf;
  }
  std::vector<float> floats(rows * dim);
  fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(bytes.data(), rows, row_bytes,
                                                        floats.data(), pair_is_last, pair_is_float);
  trial.record(floats);
  std::vector<fbgemm::bfloat16> bfloats(rows * dim);
  fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf<fbgemm::bfloat16, true>(
      bytes.data(), rows, row_bytes, bfloats.data(), pair_is_last, pair_is_float);
  trial.record(bfloats);
}

}  // namespace
