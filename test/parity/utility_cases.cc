#include <fbgemm/FbgemmFP16.h>
#include <fbgemm/FbgemmI64.h>
#include <fbgemm/QuantUtils.h>
#include <fbgemm/Utils.h>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "parity/parity.h"

namespace {

using briskgemm::parity::Trial;
using fbgemm::matrix_op_t;

template <class T>
std::vector<T> random_bits(Trial& trial, int count, std::uint64_t mask = UINT64_MAX) {
  std::vector<T> numbers(count);
  for (T& number : numbers) number = static_cast<T>(trial.random.bits() & mask);
  return numbers;
}

PARITY_CASE(int64_product) {
  const int m = trial.choose("m", 1, 20);
  const int n = trial.choose("n", 1, 70);
  const int k = trial.choose("k", 1, 70);
  const bool transpose_a = trial.choose_flag("transa");
  const bool transpose_b = trial.choose_flag("transb");
  const bool accumulate = trial.choose_flag("accumulate");
  const auto a = random_bits<std::int64_t>(trial, m * k);
  const auto b = random_bits<std::int64_t>(trial, k * n);
  auto c = random_bits<std::int64_t>(trial, m * n);
  fbgemm::cblas_gemm_i64_i64acc(transpose_a ? matrix_op_t::Transpose : matrix_op_t::NoTranspose,
                                transpose_b ? matrix_op_t::Transpose : matrix_op_t::NoTranspose, m,
                                n, k, a.data(), transpose_a ? m : k, b.data(), transpose_b ? k : n,
                                accumulate, c.data(), n);
  trial.record(c);
}

template <class Key>
void sort_keys(Trial& trial) {
  const int count = trial.choose("count", 1, 300);
  const bool negatives = trial.choose_flag("negatives");
  const std::int64_t most = std::numeric_limits<Key>::max() >> trial.choose("unused_bits", 0, 6);
  auto keys = random_bits<Key>(trial, 2 * count, negatives ? UINT64_MAX : most);
  std::vector<int> values(2 * count);
  std::iota(values.begin(), values.end(), 0);
  const auto [sorted_keys, sorted_values] = fbgemm::radix_sort_parallel(
      keys.data(), values.data(), &keys[count], &values[count], count, most, negatives);
  for (int i = 0; i < count; ++i) {
    trial.record(sorted_keys[i]);
    trial.record(sorted_values[i]);
  }
}

PARITY_CASE(radix_sort) {
  sort_keys<std::uint8_t>(trial);
  sort_keys<std::int16_t>(trial);
  sort_keys<std::int64_t>(trial);
}

PARITY_CASE(fixed_point) {
  const float fraction = trial.random.one_in(8) ? 0.9999999F : trial.random.real(0.5F, 1);
  const float real = trial.note("real", std::ldexp(fraction, trial.choose("exponent", -20, 1)));
  const int bits = trial.random.one_in(2) ? 32 : trial.choose("bits", 8, 31);
  fbgemm::RequantizationParams params{real, 0, 0, {0.3F, trial.choose("zero_point", 0, 255), 8}};
  fbgemm::ChooseRequantizationMultiplier(real, &params.multiplier, &params.right_shift, bits);
  trial.record(params.multiplier);
  trial.record(params.right_shift);
  trial.record(params.target_qparams.Min());
  trial.record(params.target_qparams.Max());

  const int count = trial.choose("count", 1, 70);
  const auto reach = static_cast<int>(300 / real);
  const auto sums = trial.random.values<std::int32_t>(count, -reach, reach);
  std::vector<std::uint8_t> bytes(count);
  fbgemm::RequantizeFixedPoint<std::uint8_t>(sums.data(), bytes.data(), count, params);
  trial.record(bytes);
  std::vector<std::uint16_t> words(count);
  fbgemm::RequantizeFixedPoint<std::uint16_t>(sums.data(), words.data(), count, params);
  trial.record(words);
  for (const std::int32_t sum : sums) {
    trial.record(
        fbgemm::SaturatingRoundingMulWithShift(sum, params.multiplier, params.right_shift));
    trial.record(fbgemm::RequantizeFixedPoint<std::uint8_t>(sum, params));
    trial.record(
        fbgemm::Requantize<std::int8_t>(sum, 3, params.multiplier, params.right_shift, 7, true));
    trial.record(fbgemm::Requantize<std::int32_t>(sum, 3, real, 8));
    trial.record(fbgemm::clamp<std::int32_t>(sum, 7));
  }
}

PARITY_CASE(blocked_partition) {
  const int threads = trial.choose("threads", 1, 9);
  const int total = trial.choose("total", 0, 200);
  const int block = trial.choose("block", 1, 20);
  for (int id = 0; id < threads; ++id) {
    std::int64_t start = 0;
    std::int64_t end = 0;
    fbgemm::fbgemmPartition1DBlocked(id, threads, total, block, start, end);
    trial.record(start);
    trial.record(end);
  }
}

PARITY_CASE(choose_params) {
  const float size = std::ldexp(1.0F, trial.choose("exponent", -25, 25));
  const bool unused = trial.random.one_in(8);
  const float min = unused ? INFINITY : trial.random.real(-size, size);
  const float max = unused ? -INFINITY : min + trial.random.real(0, size);
  const int qmin = trial.choose_flag("signed") ? -128 : 0;
  const bool symmetric = trial.choose_flag("preserve_sparsity");
  const auto params = fbgemm::ChooseQuantizationParams(min, max, qmin, qmin + 255, symmetric);
  trial.record(params.scale);
  trial.record(params.zero_point);
}

// The padding of the columns depends on FBGEMM's CPU, so these need none.
PARITY_CASE(float_matrix_sizes) {
  const int rows = trial.choose("rows", 1, 600);
  const int columns = 32 * trial.choose("panels", 1, 2);
  const std::vector<float> zeros(rows * columns);
  const fbgemm::PackedGemmMatrixFP16 b(matrix_op_t::NoTranspose, rows, columns, 1, zeros.data());
  trial.record(b.matSize());
  trial.record(b.size());
}

}  // namespace
