// The parts of the sparse output stages that don't depend on their template arguments.
#pragma once

#include <cstdint>

#include "fbgemm/FbgemmI8Spmdm.h"

namespace briskgemm::detail {

/// The dense product that a stage runs behind.
struct DenseProduct {
  int rows;
  int columns;  ///< Over all groups.
  int depth;    ///< Of one group.
  int groups;
};

struct SparseProduct {
  const std::uint8_t* a;
  int lda;
  const fbgemm::CompressedSparseColumn* b;
  int groups;

  /// Throws if add_to() would refuse some block of `dense`, or if the shapes differ.
  void check(const DenseProduct& dense) const;
  void add_to(std::int32_t* sums, int ld, const fbgemm::block_type_t& block) const;
};

struct SparseConvolution {
  const std::uint8_t* a;
  fbgemm::conv_param_t<2> conv;
  std::int32_t a_zero_point;
  const fbgemm::CompressedSparseColumn* b;

  /// Throws if SparseConv would refuse some block of `dense`, or if the shapes differ.
  void check(const DenseProduct& dense) const;
};

}  // namespace briskgemm::detail
