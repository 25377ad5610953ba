// What describes an EmbeddingBag.
#pragma once

#include <cstdint>

namespace briskgemm {

/// How a table keeps its rows. A row of integer codes has a scale and a bias of its own. Saved
/// tables hold these numbers.
enum class RowType : std::uint8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kBfloat16 = 2,
  kInt8 = 3,
  kInt4 = 4,
  kInt2 = 5,
};

/// What a bag makes of its rows. Saved tables hold these numbers.
enum class Pooling : std::uint8_t { kSum = 0, kMean = 1 };

struct EmbeddingBagOptions {
  std::int64_t num_embeddings = 0;  ///< The rows of the table.
  int embedding_dim = 0;            ///< The numbers in a row.
  RowType row_type = RowType::kInt8;
  Pooling pooling = Pooling::kSum;
};

}  // namespace briskgemm
