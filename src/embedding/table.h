// The shape of an EmbeddingBag's table.
#pragma once

#include "base/check.h"
#include "embedding/rows.h"

namespace briskgemm {

inline RowLayout row_layout(const EmbeddingBagOptions& options) {
  return row_layout(options.row_type, options.embedding_dim, usual_pair(options.row_type));
}

// No address space is larger, and with this limit no size overflows.
inline constexpr i64 kMostTableBytes = i64{1} << 56;

// Checks the options, and returns the size of all rows together.
inline i64 checked_table_bytes(const char* where, const EmbeddingBagOptions& options) {
  check_between(where, "row_type", static_cast<int>(options.row_type), 0,
                static_cast<int>(RowType::kInt2));
  check_between(where, "pooling", static_cast<int>(options.pooling), 0,
                static_cast<int>(Pooling::kMean));
  check_at_least(where, "embedding_dim", options.embedding_dim, 1);
  const i64 row_bytes = row_layout(options).bytes;
  check_between(where, "num_embeddings", options.num_embeddings, 0, kMostTableBytes / row_bytes);
  return options.num_embeddings * row_bytes;
}

}  // namespace briskgemm
