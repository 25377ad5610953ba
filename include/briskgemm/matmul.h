// Products of plain float matrices, for operands that change from call to call.
#pragma once

#include <cstdint>
#include <type_traits>

namespace briskgemm {

/// A view of a row-major matrix, or of a batch of them. Strides count elements.
template <class T>
struct Matrix {
  Matrix(T* first, int row_count, int column_count)
      : Matrix(first, row_count, column_count, column_count) {}
  Matrix(T* first, int row_count, int column_count, std::int64_t row_stride)
      : data(first), rows(row_count), columns(column_count), stride(row_stride) {}

  /// A view that may write is also one that only reads.
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  Matrix(const Matrix<U>& other)
      : data(other.data),
        rows(other.rows),
        columns(other.columns),
        stride(other.stride),
        count(other.count),
        batch_stride(other.batch_stride),
        is_transposed(other.is_transposed) {}

  /// The same memory, read with rows and columns exchanged.
  Matrix transposed() const {
    Matrix result = *this;
    result.is_transposed = !is_transposed;
    return result;
  }

  /// This matrix and those that follow it, `matrices` in all, each `apart` after the last.
  Matrix batch(int matrices, std::int64_t apart) const {
    Matrix result = *this;
    result.count = matrices;
    result.batch_stride = apart;
    return result;
  }
  Matrix batch(int matrices) const { return batch(matrices, rows * stride); }

  T* data;
  /// As they lie in memory, whether or not the view is transposed.
  int rows;
  int columns;
  std::int64_t stride;
  int count = 1;
  std::int64_t batch_stride = 0;
  bool is_transposed = false;
};

/// Matrices of 16-bit floats, given by their bits.
struct Float16Matrix {
  Matrix<const std::uint16_t> bits;
};
struct Bfloat16Matrix {
  Matrix<const std::uint16_t> bits;
};

struct MatmulOptions {
  float alpha = 1;
  /// If it is 0, C is not read.
  float beta = 0;
};

/// Computes one thread id's share of C = alpha * A x B + beta * C. The ids from 0 to
/// num_threads - 1 are independent, and may run at once or in any order.
///
/// A and B may be transposed. Each has as many matrices as C, or a divisor of that, in which case
/// each of its matrices serves that many products in a row. C must not overlap them.
/// Throws std::invalid_argument before it writes anything.
void matmul(const Matrix<const float>& a, const Matrix<const float>& b, const Matrix<float>& c,
            const MatmulOptions& options = {}, int thread_id = 0, int num_threads = 1);
void matmul(const Matrix<const float>& a, const Float16Matrix& b, const Matrix<float>& c,
            const MatmulOptions& options = {}, int thread_id = 0, int num_threads = 1);
void matmul(const Matrix<const float>& a, const Bfloat16Matrix& b, const Matrix<float>& c,
            const MatmulOptions& options = {}, int thread_id = 0, int num_threads = 1);

}  // namespace briskgemm
