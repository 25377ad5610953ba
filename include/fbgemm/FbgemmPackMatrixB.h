// Packed floating-point weights, and the product with them.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "briskgemm/detail/float_weights.h"
#include "fbgemm/FloatConversion.h"
#include "fbgemm/Types.h"
#include "fbgemm/Utils.h"
#include "fbgemm/detail/float_matrix.h"

namespace briskgemm {

/// A bfloat16 weight. It needs a type of its own because fbgemm::bfloat16 and fbgemm::float16 are
/// the same type.
struct Bfloat16 {
  fbgemm::bfloat16 bits;
};

namespace detail {

/// The arguments of cblas_gemm_compute.
struct FloatGemm {
  fbgemm::matrix_op_t transa;
  int rows;
  const float* a;
  const FloatWeights& b;
  float beta;
  float* c;
};

/// Checks them, then computes one thread id's share.
void run_float_gemm(const FloatGemm& gemm, int thread_id, int num_threads);

}  // namespace detail
}  // namespace briskgemm

namespace fbgemm {
inline namespace brisk {

/// Rounds a float to the weight type T: to nearest, ties to even.
template <typename T>
struct TypeConverter {
  T operator()(float value) const {
    if constexpr (std::is_same_v<T, float16>) {
      return cpu_float2half_rn(value);
    } else if constexpr (std::is_same_v<T, briskgemm::Bfloat16>) {
      return {briskgemm::detail::to_bfloat16(value, true)};
    } else {
      return value;
    }
  }
};

/// A K x N matrix of weights of type float, float16 or briskgemm::Bfloat16, in one layout for all
/// CPUs. Any number of threads may multiply by it at once.
///
/// The rows are cut into blocks of `brow`, and each block into panels of `bcol` columns. (r, c) is
/// at `(r/brow)*nbcol*brow*bcol + (c/bcol)*h*bcol + (r%brow)*bcol + c%bcol`, where h is `last_brow`
/// in the last block and `brow` elsewhere.
///
/// A plain matrix is dense and row-major: K x N, or N x K with matrix_op_t::Transpose. C converts a
/// float to T. Bad arguments throw std::invalid_argument and leave the object as it was. An object
/// that has been moved from has no elements, and refuses every use until it is assigned to.
template <typename T, typename C = TypeConverter<T>>
class PackedGemmMatrixB {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, float16> ||
                    std::is_same_v<T, briskgemm::Bfloat16>,
                "weights are float, fbgemm::float16 or briskgemm::Bfloat16");

 public:
  using value_type = T;
  using size_type = std::uint64_t;

  /// Packs as packFromSrc(trans, alpha, smat) does. `smat` may be freed afterwards.
  PackedGemmMatrixB(matrix_op_t trans, int nrow, int ncol, float alpha, const float* smat,
                    int brow = briskgemm::detail::kFloatBlockDepth)
      : matrix_(kFormat, nrow, ncol, brow) {
    packFromSrc(trans, alpha, smat);
  }

  /// A packed matrix of zeros that owns `size` elements, to fill through pmat() or packFromSrc().
  /// `bcol` is 16 or 32; `nbrow` and `nbcol` count the blocks and panels that cover the matrix.
  PackedGemmMatrixB(int nrow, int ncol, int brow, int last_brow, int bcol, int nbrow, int nbcol,
                    std::uint64_t size)
      : matrix_(kFormat, {nrow, ncol, brow, last_brow, bcol, nbrow, nbcol, size}) {}

  /// Borrows `size` packed elements at `pmat`, which must outlive this object. Only packFromSrc()
  /// and unpackFromSrc() write to them. `kernel_ncol_blocks` must be positive; otherwise unused.
  PackedGemmMatrixB(int nrow, int ncol, int brow, int last_brow, int bcol, int nbrow, int nbcol,
                    std::uint64_t size, int kernel_ncol_blocks, void* pmat)
      : matrix_(kFormat, {nrow, ncol, brow, last_brow, bcol, nbrow, nbcol, size},
                kernel_ncol_blocks, pmat) {}

  /// Stores alpha * smat, rounded to T. A NaN stays a NaN. Refuses a finite weight that would
  /// become infinite, and for float16 one that is infinite already.
  void packFromSrc(matrix_op_t trans, float alpha, const float* smat) {
    if constexpr (std::is_same_v<C, TypeConverter<T>>) {
      matrix_.pack(trans == matrix_op_t::Transpose, alpha, smat);
    } else {
      std::vector<T> plain(matrix_.checked_source_size(smat));
      for (std::size_t i = 0; i < plain.size(); ++i) plain[i] = C()(alpha * smat[i]);
      packFromSrc(trans, plain.data());
    }
  }

  /// Stores a plain matrix of T as it is. `smat` may be pmat().
  void packFromSrc(matrix_op_t trans, const T* smat) {
    matrix_.pack(trans == matrix_op_t::Transpose, smat);
  }

  /// Copies the weights out as a plain matrix.
  void unpack(T* origin_buf, matrix_op_t trans) const {
    matrix_.unpack(trans == matrix_op_t::Transpose, origin_buf);
  }

  /// Reads packed weights at `src_mat`, writes them to pmat() as a plain matrix, and clears
  /// packed().
  void unpackFromSrc(matrix_op_t trans, const T* src_mat) {
    matrix_.unpack_from(trans == matrix_op_t::Transpose, src_mat);
  }

  /// The weight in row r and column c.
  const T& operator()(int r, int c) const { return pmat()[matrix_.checked_index(r, c)]; }

  int numRows() const { return matrix_.layout().depth; }
  int numCols() const { return matrix_.layout().columns; }
  int blockRowSize() const { return matrix_.layout().block_depth; }
  int blockColSize() const { return matrix_.layout().panel_columns; }
  int lastBrow() const { return matrix_.layout().last_depth; }
  int numBrow() const { return matrix_.blocks(); }
  int numBcol() const { return matrix_.layout().panels; }
  /// A value for the borrowing constructor: the 16-column vectors in a panel.
  int kernelNumColBlocks() const { return blockColSize() / 16; }

  /// The elements at pmat(), padding included. matSize() refuses a count that an int can't hold.
  int matSize() const { return matrix_.size_as_int(); }
  std::uint64_t element_count() const { return static_cast<std::uint64_t>(matrix_.size()); }
  T* pmat() const { return static_cast<T*>(matrix_.data()); }

  /// The same storage as pmat(). As in FBGEMM, size() is not its length, but matSize() / sizeof(T).
  const T* data() const { return pmat(); }
  std::uint64_t size() const { return element_count() / sizeof(T); }

  /// False from unpackFromSrc() to the next packFromSrc(). Meanwhile the weights can't be used.
  bool packed() const { return matrix_.packed(); }

  /// The kernels' view of the weights. Refuses unless packed(), in the name of `where`.
  const briskgemm::detail::FloatWeights& weights(const char* where = "PackedGemmMatrixB") const {
    return matrix_.packed_weights(where);
  }

 private:
  using Format = briskgemm::detail::FloatFormat;
  static constexpr Format kFormat = std::is_same_v<T, float>     ? Format::kFloat32
                                    : std::is_same_v<T, float16> ? Format::kFloat16
                                                                 : Format::kBfloat16;

  briskgemm::detail::FloatMatrix matrix_;
};

/// Computes this thread id's share of C = A * B + beta * C. A is m x K and C is m x N; both are
/// dense and row-major. With beta = 0, C is not read. Each element is one chain of fused
/// multiply-adds in float, over ascending k.
///
/// matrix_op_t::Transpose is refused unless m or K is 1, where it makes no difference. FBGEMM
/// ignores it and BLAS obeys it, so its meaning can't be known. briskgemm::matmul transposes.
template <typename T, typename Converter>
void cblas_gemm_compute(matrix_op_t transa, int m, const float* A,
                        const PackedGemmMatrixB<T, Converter>& Bp, float beta, float* C,
                        int thread_id = 0, int num_threads = 1) {
  briskgemm::detail::run_float_gemm({transa, m, A, Bp.weights("cblas_gemm_compute"), beta, C},
                                    thread_id, num_threads);
}

}  // namespace brisk
}  // namespace fbgemm
