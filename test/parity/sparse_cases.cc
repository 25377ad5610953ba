#include <fbgemm/FbgemmSparse.h>
#include <cstdint>
#include <vector>

#include "parity/parity.h"

namespace {

using briskgemm::parity::Trial;
constexpr auto kTensor = fbgemm::QuantizationGranularity::TENSOR;
constexpr auto kPerRow = fbgemm::QuantizationGranularity::OUT_CHANNEL;

template <class T>
std::vector<T> sparse_values(Trial& trial, int count, T least, T most) {
  const int one_in = trial.choose("one_in", 1, 12);
  std::vector<T> values = trial.random.values<T>(count, least, most);
  for (T& value : values) {
    if (!trial.random.one_in(one_in)) value = 0;
  }
  return values;
}

// Mostly within one tile, and sometimes over two or three.
int choose_depth(Trial& trial) {
  return trial.random.one_in(20) ? trial.choose("k", 3990, 8010) : trial.choose("k", 1, 90);
}

struct Requantizing {
  Requantizing(Trial& trial, int rows, int columns)
      : zero_points(trial.random.values<std::int32_t>(rows, -8, 8)),
        row_sums(trial.random.values<std::int32_t>(rows, -99, 99)),
        column_sums(trial.random.values<std::int32_t>(columns, -999, 999)),
        bias(trial.random.values<float>(rows, -9, 9)),
        scales(trial.random.values<float>(rows, 1e-4F, 3e-3F)),
        params{trial.choose("act_zero_point", 0, 255),
               zero_points.data(),
               trial.choose("C_zero_point", 0, 255),
               trial.random.real(0.1F, 1),
               row_sums.data(),
               column_sums.data(),
               bias.data(),
               scales.data()} {}

  std::vector<std::int32_t> zero_points;
  std::vector<std::int32_t> row_sums;
  std::vector<std::int32_t> column_sums;
  std::vector<float> bias;
  std::vector<float> scales;
  fbgemm::trRequantizationParams_t params;
};

PARITY_CASE(sparse_layouts) {
  const int m = trial.choose("m", 1, 9);
  const int k = choose_depth(trial);
  const int ld = k + trial.choose("gap", 0, 3);
  const auto dense = sparse_values<std::int8_t>(trial, m * ld, -128, 127);
  const auto csr = fbgemm::fbgemmDenseToCSR(m, k, dense.data(), ld);
  trial.record(csr->rowPtr);
  trial.record(csr->colIdx);
  trial.record(csr->values);
  const auto bcsr = fbgemm::fbgemmDenseToBCSR(m, k, dense.data(), ld);
  trial.record(bcsr->rowBPtr);
  trial.record(bcsr->colBIdx);
  trial.record(bcsr->values);
  trial.record(bcsr->row_offsets);
  std::vector<std::int8_t> unpacked(m * k, 1);
  bcsr->unpack(unpacked.data());
  trial.record(unpacked);
}

PARITY_CASE(sparse_float_product) {
  const int m = trial.choose("m", 1, 20);
  const int n = trial.choose("n", 1, 150);
  const int k = trial.choose("k", 1, 90);
  const bool accumulate = trial.choose_flag("accum");
  const auto dense = sparse_values<float>(trial, m * k, -1, 1);
  const auto a = fbgemm::fbgemmDenseToCSR(m, k, dense.data());
  const auto b = trial.random.values<float>(k * n, -1, 1);
  auto c = trial.random.values<float>(m * n, -1, 1);
  fbgemm::SparseDenseMM(m, n, a->rowPtr.data(), a->colIdx.data(), a->values.data(), b.data(), n,
                        c.data(), n, accumulate);
  trial.record(c);
}

// The weights are small enough that FBGEMM clips no pair of products.
PARITY_CASE(sparse_int8_product) {
  const int m = trial.choose("m", 1, 40);
  const int n = trial.random.one_in(8) ? 1 : trial.choose("n", 2, 150);
  const int k = choose_depth(trial);
  const auto dense = sparse_values<std::int8_t>(trial, m * k, -64, 64);
  const auto a = fbgemm::fbgemmDenseToBCSR(m, k, dense.data());
  const auto b = trial.random.values<std::uint8_t>(k * n);
  std::vector<std::int32_t> sums(m * n);
  std::vector<std::uint8_t> c(m * n);
  Requantizing requantizing(trial, m, n);
  requantizing.zero_points.assign(m, 0);
  requantizing.params.weight_row_offsets = a->row_offsets.data();
  requantizing.params.act_col_offsets = nullptr;
  if (trial.choose_flag("no_bias")) requantizing.params.bias = nullptr;
  using Multiply = decltype(&fbgemm::fbgemmSparseDenseInt8MM<false, kTensor>);
  const auto multiply =
      trial.random.pick<Multiply>({&fbgemm::fbgemmSparseDenseInt8MM<false, kTensor>,
                                   &fbgemm::fbgemmSparseDenseInt8MM<true, kTensor>,
                                   &fbgemm::fbgemmSparseDenseInt8MM<false, kPerRow>,
                                   &fbgemm::fbgemmSparseDenseInt8MM<true, kPerRow>});
  const int threads = trial.choose("threads", 1, 3);
  for (int id = 0; id < threads; ++id) {
    multiply(n, a, b.data(), n, sums.data(), c.data(), n, requantizing.params, false, id, threads);
  }
  trial.record(c);
}

PARITY_CASE(requantize_rows) {
  const fbgemm::block_type_t block{trial.choose("row_start", 0, 3), trial.choose("rows", 1, 9),
                                   trial.choose("col_start", 0, 3), trial.choose("columns", 1, 99)};
  const int rows = block.row_start + block.row_size;
  const int columns = block.col_start + block.col_size;
  const auto sums = trial.random.values<std::int32_t>(rows * columns, -50000, 50000);
  const Requantizing requantizing(trial, rows, columns);
  std::vector<std::uint8_t> c(rows * columns);
  using Requantize = decltype(&fbgemm::trRequantizeOpt<true, true, true, true, kTensor>);
  const auto requantize =
      trial.random.pick<Requantize>({&fbgemm::trRequantizeOpt<false, false, false, true, kTensor>,
                                     &fbgemm::trRequantizeOpt<true, false, false, true, kPerRow>,
                                     &fbgemm::trRequantizeOpt<false, true, false, false, kPerRow>,
                                     &fbgemm::trRequantizeOpt<true, false, true, false, kTensor>,
                                     &fbgemm::trRequantizeOpt<false, true, true, true, kPerRow>});
  requantize(c.data(), sums.data(), block, columns, columns, requantizing.params);
  trial.record(c);
}

}  // namespace
