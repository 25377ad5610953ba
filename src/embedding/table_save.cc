// Saves an EmbeddingBag, and verifies saved ones. docs/embedding-bags.md gives the format.
#include <algorithm>
#include <cstddef>
#include <cstring>

#include "base/preamble.h"
#include "briskgemm/embedding_bag.h"
#include "embedding/table.h"

namespace briskgemm {
namespace {

// What follows the preamble.
struct Header {
  i64 num_embeddings;
  i32 embedding_dim;
  RowType row_type;
  Pooling pooling;
};

constexpr i64 kHeaderEnd = kPreambleBytes + 14;
constexpr i64 kRowsStart = 64;

constexpr SavedFormat kFormat = {.magic = {'B', 'R', 'S', 'K', 'E', 'M', 'B', 'D'},
                                 .noun = "embedding table",
                                 .newest_version = 1,
                                 .least_bytes = kRowsStart};

static_assert(offsetof(Header, pooling) + sizeof(Pooling) == kHeaderEnd - kPreambleBytes);

i64 saved_bytes(i64 table_bytes) { return kRowsStart + round_up(table_bytes, 64); }

void check_zeros(const char* where, Span<const u8> bytes, i64 begin, i64 end) {
  for (i64 i = begin; i < end; ++i) {
    if (bytes[i] != 0) fail(where, ": byte ", i, " is padding, but is not zero");
  }
}

struct SavedTable {
  EmbeddingBagOptions options;
  Span<const u8> rows;
};

SavedTable verify(const char* where, Span<const u8> bytes) {
  verify_preamble(where, kFormat, bytes);
  Header header{};
  std::memcpy(&header, &bytes[kPreambleBytes], sizeof header);
  const EmbeddingBagOptions options = {header.num_embeddings, header.embedding_dim, header.row_type,
                                       header.pooling};
  const i64 table_bytes = checked_table_bytes(where, options);
  const auto size = static_cast<i64>(bytes.size());
  if (size != saved_bytes(table_bytes)) {
    fail(where, ": there are ", size, " bytes, but the table needs ", saved_bytes(table_bytes));
  }
  check_zeros(where, bytes, kHeaderEnd, kRowsStart);
  check_zeros(where, bytes, kRowsStart + table_bytes, size);
  return {options, {bytes.data() + kRowsStart, static_cast<std::size_t>(table_bytes)}};
}

}  // namespace

std::vector<u8> EmbeddingBag::save() const {
  std::vector<u8> bytes(saved_bytes(static_cast<i64>(rows_.size())));
  const Header header = {options_.num_embeddings, options_.embedding_dim, options_.row_type,
                         options_.pooling};
  std::memcpy(&bytes[kPreambleBytes], &header, kHeaderEnd - kPreambleBytes);
  std::copy(rows_.begin(), rows_.end(), bytes.begin() + kRowsStart);
  write_preamble(kFormat, kFormat.newest_version, bytes);
  return bytes;
}

EmbeddingBag EmbeddingBag::load(Span<const u8> bytes) {
  const SavedTable saved = verify("EmbeddingBag::load", bytes);
  return EmbeddingBag(Borrowed(), saved.options, saved.rows).with_own_rows();
}

EmbeddingBag EmbeddingBag::view(Span<const u8> bytes) {
  const SavedTable saved = verify("EmbeddingBag::view", bytes);
  return {Borrowed(), saved.options, saved.rows};
}

std::size_t EmbeddingBag::saved_size(Span<const u8> bytes) {
  return first_object_bytes("EmbeddingBag::saved_size", kFormat, bytes);
}

}  // namespace briskgemm
