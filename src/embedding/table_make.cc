// Makes an EmbeddingBag from floats, or from rows that are converted already.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "briskgemm/detail/buffer.h"
#include "briskgemm/detail/half.h"
#include "briskgemm/embedding_bag.h"
#include "embedding/row_coding.h"
#include "embedding/table.h"
#include "kernel/target.h"
#include "quant/convert.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

// The least magnitude that rounds to infinity in a float type.
float overflow_threshold(RowType type) {
  if (type == RowType::kFloat16) return 65520;
  return type == RowType::kBfloat16 ? 0x1.FFp127F : INFINITY;
}

// Rows of codes are then checked again, for the range of their scale and bias.
void check_values(const char* where, const EmbeddingBagOptions& options, Span<const float> table) {
  const float threshold = overflow_threshold(options.row_type);
  const auto fits = [=](float value) { return std::abs(value) < threshold; };
  const auto count = static_cast<i64>(table.size());
  const auto* bytes = reinterpret_cast<const u8*>(table.data());
  if (fits(simd_ops<RowCodingOps>().greatest_magnitude(RowType::kFloat32, bytes, count))) return;
  for (i64 i = 0; i < count; ++i) {
    if (fits(table[i])) continue;
    fail(
        where, ": table[", i, "], in row ", i / options.embedding_dim, ", is ", table[i],
        std::isfinite(table[i]) ? ", which is too large for its row_type" : ", but must be finite");
  }
}

void convert(const char* where, const EmbeddingBagOptions& options, Span<const float> table,
             u8* rows) {
  const auto count = static_cast<i64>(table.size());
  auto* halves = reinterpret_cast<u16*>(rows);
  if (options.row_type == RowType::kFloat32) {
    std::memcpy(rows, table.data(), count * sizeof(float));
  } else if (options.row_type == RowType::kFloat16) {
    simd_ops<ConvertOps>().to_half(table.data(), halves, count, /*clip=*/false);
  } else if (options.row_type == RowType::kBfloat16) {
    for (i64 i = 0; i < count; ++i)
      halves[i] = detail::to_bfloat16(table[i], /*ties_to_even=*/true);
  } else {
    const FloatRows floats = {.type = RowType::kFloat32,
                              .values = reinterpret_cast<const u8*>(table.data()),
                              .count = options.num_embeddings};
    encode_rows(where, floats, row_layout(options), rows);
  }
}

void check_rows(const char* where, const EmbeddingBagOptions& options, Span<const u8> rows) {
  const i64 bytes = checked_table_bytes(where, options);
  if (rows.size() != static_cast<u64>(bytes)) {
    fail(where, ": rows has ", rows.size(), " bytes, but must have ", options.num_embeddings,
         " rows of ", row_layout(options).bytes);
  }
  if (bytes > 0) check_not_null(where, "rows", rows.data());
}

}  // namespace

EmbeddingBag::EmbeddingBag(const EmbeddingBagOptions& options, Span<const float> table)
    : options_(options) {
  const char* where = "EmbeddingBag";
  const i64 bytes = checked_table_bytes(where, options);
  if (table.size() != static_cast<u64>(options.num_embeddings * options.embedding_dim)) {
    fail(where, ": table has ", table.size(), " elements, but must have ", options.num_embeddings,
         " rows of ", options.embedding_dim);
  }
  if (table.empty()) return;
  check_not_null(where, "table", table.data());
  const DefaultFloatEnvironment environment;
  check_values(where, options, table);
  convert(where, options, table, allocate_rows(bytes));
}

EmbeddingBag EmbeddingBag::copy_rows(const EmbeddingBagOptions& options, Span<const u8> rows) {
  check_rows("EmbeddingBag::copy_rows", options, rows);
  return EmbeddingBag(Borrowed(), options, rows).with_own_rows();
}

EmbeddingBag EmbeddingBag::view_rows(const EmbeddingBagOptions& options, Span<const u8> rows) {
  check_rows("EmbeddingBag::view_rows", options, rows);
  return {Borrowed(), options, rows};
}

u8* EmbeddingBag::allocate_rows(std::size_t bytes) {
  detail::Buffer buffer = detail::allocate_buffer(static_cast<i64>(bytes));
  u8* rows = buffer.get();
  storage_ = std::move(buffer);
  rows_ = {rows, bytes};
  return rows;
}

EmbeddingBag EmbeddingBag::with_own_rows() const {
  EmbeddingBag copy = *this;
  std::copy(rows_.begin(), rows_.end(), copy.allocate_rows(rows_.size()));
  return copy;
}

}  // namespace briskgemm
