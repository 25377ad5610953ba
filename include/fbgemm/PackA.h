// The left operand of fbgemmPacked. These classes only describe their source, which must outlive
// them: they read no data and allocate nothing. Each thread needs its own.
#pragma once

#include <cstdint>
#include <type_traits>

#include "fbgemm/ConvUtils.h"
#include "fbgemm/PackMatrix.h"
#include "fbgemm/detail/calls.h"

namespace briskgemm::detail {

template <class Packer, class T, class Sum>
class PackedActivations : public fbgemm::PackMatrix<Packer, T, Sum> {
  static_assert(std::is_same_v<T, std::uint8_t>, "activations are uint8_t");

 public:
  using inpType = T;
  using accType = Sum;

  const PackedA& lowered() const { return lowered_; }

 protected:
  PackedActivations(T* pmat, int rows, int columns, int groups)
      : fbgemm::PackMatrix<Packer, T, Sum>(rows, columns, groups, pmat) {}

  void describe(const char* where, Activations::Kind kind, fbgemm::matrix_op_t trans,
                const void* data, std::int64_t ld, const fbgemm::BlockingFactors* params) {
    Activations& a = lowered_.activations;
    a.kind = kind;
    a.transposed = trans == fbgemm::matrix_op_t::Transpose;
    a.data = data;
    a.rows = this->numRows();
    a.columns = this->numCols();
    a.ld = ld;
    a.groups = this->numGroups();
    lowered_.most_block_rows = block_rows(where, params);
    check_activations(where, a);
  }

  static int block_rows(const char* where, const fbgemm::BlockingFactors* params) {
    check_blocking(where, params);
    return params != nullptr ? params->MCB : kDefaultBlockRows;
  }

  PackedA lowered_;
};

template <class Packer, class T, class Sum>
class SummedActivations : public PackedActivations<Packer, T, Sum> {
 public:
  /// The elements that a caller's `row_offset` needs.
  static int rowOffsetBufferSize(const fbgemm::BlockingFactors* params = nullptr) {
    return SummedActivations::block_rows("rowOffsetBufferSize", params);
  }

 protected:
  using PackedActivations<Packer, T, Sum>::PackedActivations;

  void offer_row_sums(std::int32_t* storage) {
    this->lowered_.row_offsets = storage != nullptr ? storage : own_row_sums_;
    this->set_row_offsets(this->lowered_.row_offsets);
  }

 private:
  // No block has more rows. Left uninitialized, since construction is on the hot path.
  std::int32_t own_row_sums_[kDefaultBlockRows];
};

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

/// An nRow x nCol matrix of bytes: (i, k) is smat[i * ld + k], or transposed smat[k * ld + i]. With
/// groups, group g owns the nCol / groups columns from g * nCol / groups on.
template <typename T, typename accT = std::int32_t>
class PackAMatrix final
    : public briskgemm::detail::PackedActivations<PackAMatrix<T, accT>, T, accT> {
 public:
  PackAMatrix(matrix_op_t trans, std::int32_t nRow, std::int32_t nCol, const T* smat,
              std::int32_t ld, T* pmat = nullptr, int groups = 1,
              const BlockingFactors* params = nullptr)
      : PackAMatrix::PackedActivations(pmat, nRow, nCol, groups) {
    this->describe("PackAMatrix", briskgemm::detail::Activations::Kind::kUint8, trans, smat, ld,
                   params);
  }
};

/// As PackAMatrix, and offers the sum of each row over a group's columns to a stage of your own. It
/// finds row i at getRowOffsetBuffer()[i - block.row_start].
template <typename T, typename accT = std::int32_t>
class PackAWithRowOffset final
    : public briskgemm::detail::SummedActivations<PackAWithRowOffset<T, accT>, T, accT> {
 public:
  PackAWithRowOffset(matrix_op_t trans, std::uint32_t nRow, std::uint32_t nCol, const T* smat,
                     std::uint32_t ld, T* pmat = nullptr, int groups = 1,
                     std::int32_t* row_offset = nullptr, const BlockingFactors* params = nullptr)
      : PackAWithRowOffset::SummedActivations(pmat, static_cast<int>(nRow), static_cast<int>(nCol),
                                              groups) {
    this->describe("PackAWithRowOffset", briskgemm::detail::Activations::Kind::kUint8, trans, smat,
                   static_cast<std::int32_t>(ld), params);
    this->offer_row_sums(row_offset);
  }
};

/// As PackAWithRowOffset, from floats that are quantized on the way in, as Quantize<uint8_t> does.
template <typename T, typename accT = std::int32_t>
class PackAWithQuantRowOffset final
    : public briskgemm::detail::SummedActivations<PackAWithQuantRowOffset<T, accT>, T, accT> {
 public:
  PackAWithQuantRowOffset(matrix_op_t trans, std::int32_t nRow, std::int32_t nCol,
                          const float* smat, std::int32_t ld, T* pmat = nullptr, float scale = 1.0F,
                          std::int32_t zero_pt = 0, int groups = 1,
                          std::int32_t* row_offset = nullptr,
                          const BlockingFactors* params = nullptr)
      : PackAWithQuantRowOffset::SummedActivations(pmat, nRow, nCol, groups) {
    this->lowered_.activations.scale = scale;
    this->lowered_.activations.zero_point = zero_pt;
    this->lowered_.zero_point = {"PackAWithQuantRowOffset's zero_pt", zero_pt};
    this->describe("PackAWithQuantRowOffset",
                   briskgemm::detail::Activations::Kind::kFloatsWithScale, trans, smat, ld, params);
    this->offer_row_sums(row_offset);
  }
};

/// An image as a matrix with a row for each output pixel. Columns go by group, kernel position and
/// channel. Padding reads as `a_zero_pt` and counts in the row sums, which `b_symmetric` doesn't
/// offer.
template <typename T, typename accT = std::int32_t, int SPATIAL_DIM = 2>
class PackAWithIm2Col final
    : public briskgemm::detail::SummedActivations<PackAWithIm2Col<T, accT, SPATIAL_DIM>, T, accT> {
 public:
  PackAWithIm2Col(const conv_param_t<SPATIAL_DIM>& conv_param, const T* sdata, T* pmat = nullptr,
                  std::int32_t a_zero_pt = 0, std::int32_t* row_offset = nullptr,
                  bool b_symmetric = false, const BlockingFactors* params = nullptr)
      : PackAWithIm2Col(conv_param.shape(), pmat,
                        briskgemm::detail::describe_patches(
                            conv_param.runnable_shape("PackAWithIm2Col"), sdata, a_zero_pt)) {
    this->lowered_.most_block_rows = this->block_rows("PackAWithIm2Col", params);
    if (!b_symmetric) this->offer_row_sums(row_offset);
  }

 private:
  PackAWithIm2Col(const briskgemm::detail::ConvShape& shape, T* pmat,
                  const briskgemm::detail::Activations& patches)
      : PackAWithIm2Col::SummedActivations(pmat, patches.rows, patches.columns, patches.groups),
        shape_(shape) {
    this->lowered_.activations = patches;
    this->lowered_.activations.conv = &shape_;
    this->lowered_.zero_point = briskgemm::detail::padding_zero_point("PackAWithIm2Col's a_zero_pt",
                                                                      shape_, patches.zero_point);
  }

  briskgemm::detail::ConvShape shape_;
};

}  // namespace brisk
}  // namespace fbgemm
