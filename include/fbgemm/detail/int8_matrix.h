// The part of PackBMatrix that doesn't depend on its template arguments.
#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "briskgemm/detail/buffer.h"
#include "briskgemm/detail/int8_weights.h"

namespace briskgemm::detail {

Int8Shape describe_weights(const char* where, int rows, int columns, int groups);

int weight_buffer_size(int rows, int columns);

class Int8Matrix {
 public:
  /// Packs into `pmat`, or into storage of its own if that is null. Adopts `pmat` if `smat` is
  /// null.
  Int8Matrix(const Int8Shape& shape, const std::int8_t* smat, Int8Layout layout, std::int8_t* pmat);

  /// The bytes to store. Most matrices are never stored, so those with storage of their own compute
  /// their checksum only here, on the first call.
  std::int8_t* sealed_bytes() const;

  /// Sets Int8Weights::column_excess, which may read all weights. Packing does so; adopting
  /// doesn't, since some programs adopt their weights anew for each product.
  void sum_columns();

  void unpack(std::int8_t* origin_buf) const;
  bool same_shape(const Int8Matrix& other) const;
  bool same_weights(const Int8Matrix& other) const;

  const Int8Weights& weights() const { return weights_; }

 private:
  Int8Layout layout_;
  std::int8_t* pmat_;
  Buffer owned_;
  Int8Weights weights_{};
  std::vector<std::int32_t> column_excess_;
  mutable std::once_flag sealed_;
};

}  // namespace briskgemm::detail
