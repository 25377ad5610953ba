// Output stages that add the product with sparse outlier weights to the dense sums.
#pragma once

#include <cstdint>
#include <type_traits>

#include "fbgemm/ConvUtils.h"
#include "fbgemm/FbgemmI8Spmdm.h"
#include "fbgemm/OutputStages.h"
#include "fbgemm/Utils.h"
#include "fbgemm/detail/sparse_stages.h"

namespace briskgemm::detail {

/// Marks the stages below, and their subclasses.
struct SparseStage {};

/// Both throw std::invalid_argument if the stage would read A otherwise than the packer does.
void check_same_source(const SparseProduct& stage, const Activations& packer);
void check_same_source(const SparseConvolution& stage, const Activations& packer);

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

/// Adds A x B_csc to a block of sums, then hands the block to `nextop`.
///
/// A requantizer behind it needs the column offsets of all the weights, dense and sparse together.
template <typename outT = std::int32_t, typename inT = std::int32_t,
          typename nextOPType = DoNothing<inT, inT>>
class DoSpmdmOnInpBuffer : public briskgemm::detail::SparseStage {
  static_assert(std::is_same_v<inT, std::int32_t>, "sparse products are added to int32 sums");

 public:
  using outType = outT;
  using inpType = inT;

  /// `A` is the whole left operand, not transposed. `B_csc` is Kg x (groups * N), and group g reads
  /// A from column g * Kg on. `nextop`, `A` and `B_csc` must outlive the stage.
  DoSpmdmOnInpBuffer(nextOPType& nextop, const std::uint8_t* A, int lda,
                     const CompressedSparseColumn& B_csc, int groups = 1)
      : nextop_(nextop), product_{A, lda, &B_csc, groups} {}
  DoSpmdmOnInpBuffer(nextOPType&, const std::uint8_t*, int, const CompressedSparseColumn&&,
                     int = 1) = delete;

  /// `out` is the origin of the whole output, `inp` the origin of the block.
  template <inst_set_t instSet>
  int f(outT* out, inT* inp, const block_type_t& block, int ld_out, int ld_in) const {
    product_.add_to(inp, ld_in, block);
    return nextop_.template f<instSet>(out, inp, block, ld_out, ld_in);
  }

  /// Throws unless the stage fits this product. fbgemmPacked calls it before it writes anything.
  void check_product(int rows, int columns, int depth, int groups) const {
    product_.check({rows, columns, depth, groups});
    briskgemm::detail::check_stage(nextop_, rows, columns, depth, groups);
  }
  void check_source(const briskgemm::detail::Activations& a) const {
    briskgemm::detail::check_same_source(product_, a);
  }
  nextOPType& next() const { return nextop_; }

 private:
  nextOPType& nextop_;
  briskgemm::detail::SparseProduct product_;
};

/// As DoSpmdmOnInpBuffer, behind PackAWithIm2Col: adds the convolution of `A` with `B_csc`.
template <typename outT = std::int32_t, typename inT = std::int32_t,
          typename nextOPType = DoNothing<inT, inT>>
class DoSConvOnInpBuffer : public briskgemm::detail::SparseStage {
  static_assert(std::is_same_v<inT, std::int32_t>, "sparse products are added to int32 sums");

 public:
  using outType = outT;
  using inpType = inT;

  /// `nextop`, `A` and `B_csc` must outlive the stage; `conv_p` is copied.
  DoSConvOnInpBuffer(nextOPType& nextop, const std::uint8_t* A, const conv_param_t<2>& conv_p,
                     std::int32_t A_zero_point, const CompressedSparseColumn& B_csc)
      : nextop_(nextop), sparse_{A, conv_p, A_zero_point, &B_csc} {}
  DoSConvOnInpBuffer(nextOPType&, const std::uint8_t*, const conv_param_t<2>&, std::int32_t,
                     const CompressedSparseColumn&&) = delete;

  /// `out` is the origin of the whole output, `inp` the origin of the block.
  template <inst_set_t instSet>
  int f(outT* out, inT* inp, const block_type_t& block, int ld_out, int ld_in) const {
    sparse_.b->SparseConv(sparse_.conv, block, sparse_.a, sparse_.a_zero_point, true, inp, ld_in);
    return nextop_.template f<instSet>(out, inp, block, ld_out, ld_in);
  }

  /// Throws unless the stage fits this product. fbgemmPacked calls it before it writes anything.
  void check_product(int rows, int columns, int depth, int groups) const {
    sparse_.check({rows, columns, depth, groups});
    briskgemm::detail::check_stage(nextop_, rows, columns, depth, groups);
  }
  void check_source(const briskgemm::detail::Activations& a) const {
    briskgemm::detail::check_same_source(sparse_, a);
  }
  nextOPType& next() const { return nextop_; }

 private:
  nextOPType& nextop_;
  briskgemm::detail::SparseConvolution sparse_;
};

}  // namespace brisk
}  // namespace fbgemm
