// Random sparse matrices, and their products by naive 64-bit loops.
#pragma once

#include <cstdint>
#include <vector>

#include "fbgemm/FbgemmI8Spmdm.h"
#include "support/random.h"

namespace briskgemm::test {

// Entries come in no order, and some share a place. The arrays have no spare capacity, so that a
// sanitizer sees a read past their ends.
inline fbgemm::CompressedSparseColumn random_sparse(Random& random, int rows, int columns,
                                                    int entries) {
  fbgemm::CompressedSparseColumn b(rows, columns);
  for (int e = 0; e < entries; ++e) ++b.ColPtr()[random.between(1, columns)];
  for (int j = 0; j < columns; ++j) b.ColPtr()[j + 1] += b.ColPtr()[j];
  // Often only a band of rows is used.
  const int least = random.one_in(3) ? random.between(0, rows - 1) : 0;
  const int most = random.one_in(3) ? random.between(least, rows - 1) : rows - 1;
  b.RowIdx() = random.values<std::int16_t>(entries, least, most);
  b.Values() = random.values<std::int8_t>(entries);
  return b;
}

// The weights of `conv`, with no RowIdx(). Each entry reads a channel of its column's group.
inline fbgemm::CompressedSparseColumn random_sparse(Random& random,
                                                    const fbgemm::conv_param_t<2>& conv,
                                                    int entries) {
  const int inputs = conv.IC / conv.G;
  auto b = random_sparse(random, conv.K[0] * conv.K[1] * inputs, conv.OC, entries);
  for (int j = 0; j < conv.OC; ++j) {
    for (int e = b.ColPtr()[j]; e < b.ColPtr()[j + 1]; ++e) {
      const int k = b.RowIdx()[e];
      b.KHs().push_back(k / inputs / conv.K[1]);
      b.KWs().push_back(k / inputs % conv.K[1]);
      b.ICs().push_back(j / (conv.OC / conv.G) * inputs + k % inputs);
    }
  }
  b.RowIdx().clear();
  return b;
}

inline std::int64_t sparse_dot(const std::uint8_t* row, const fbgemm::CompressedSparseColumn& b,
                               int column) {
  std::int64_t sum = 0;
  for (int e = b.ColPtr()[column]; e < b.ColPtr()[column + 1]; ++e) {
    sum += std::int64_t{row[b.RowIdx()[e]]} * b.Values()[e];
  }
  return sum;
}

// What tap (r, s) of an output pixel reads in one channel.
inline std::int64_t tap_value(const fbgemm::conv_param_t<2>& conv, const std::uint8_t* image,
                              int zero_point, std::int64_t pixel, int r, int s, int channel) {
  const std::int64_t n = pixel / conv.OUT_DIM[1] / conv.OUT_DIM[0];
  const std::int64_t y = pixel / conv.OUT_DIM[1] % conv.OUT_DIM[0] * conv.stride[0] - conv.pad[0] +
                         r * conv.dilation[0];
  const std::int64_t x =
      pixel % conv.OUT_DIM[1] * conv.stride[1] - conv.pad[1] + s * conv.dilation[1];
  if (y < 0 || y >= conv.IN_DIM[0] || x < 0 || x >= conv.IN_DIM[1]) return zero_point;
  return image[((n * conv.IN_DIM[0] + y) * conv.IN_DIM[1] + x) * conv.IC + channel];
}

inline std::int64_t sparse_dot(const fbgemm::conv_param_t<2>& conv, const std::uint8_t* image,
                               int zero_point, int pixel, const fbgemm::CompressedSparseColumn& b,
                               int column) {
  std::int64_t sum = 0;
  for (int e = b.ColPtr()[column]; e < b.ColPtr()[column + 1]; ++e) {
    sum += tap_value(conv, image, zero_point, pixel, b.KHs()[e], b.KWs()[e], b.ICs()[e]) *
           b.Values()[e];
  }
  return sum;
}

inline fbgemm::conv_param_t<2> random_conv(Random& random) {
  const int groups = random.pick({1, 1, 2, 3});
  fbgemm::conv_param_t<2>::Dims image{}, kernel{}, stride{}, dilation{};
  fbgemm::conv_param_t<2>::Pads pad{};
  for (int d = 0; d < 2; ++d) {
    kernel[d] = random.between(1, 4);
    stride[d] = random.pick({1, 1, 2, 3});
    dilation[d] = random.pick({1, 1, 2});
    pad[d] = random.between(0, 3);
    pad[2 + d] = random.between(0, 3);
    const int missing = dilation[d] * (kernel[d] - 1) + 1 - pad[d] - pad[2 + d];
    image[d] = random.between(missing > 1 ? missing : 1, 12);
  }
  const int batch = random.between(1, 3);
  const int inputs = groups * random.between(1, 24);
  const int outputs = groups * random.between(1, 40);
  return {batch, inputs, outputs, image, groups, kernel, stride, pad, dilation};
}

}  // namespace briskgemm::test
