#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "briskgemm/detail/integers.h"
#include "briskgemm/embedding_options.h"
#include "briskgemm/span.h"

namespace briskgemm {

/// A view of an array of std::int32_t or std::int64_t.
class IndexSpan {
 public:
  template <class Integer>
  IndexSpan(const Integer* data, std::size_t size) : integers_(data), size_(size) {}

  /// From anything with data() and size(), such as std::vector.
  template <class Array, class = decltype(std::data(std::declval<const Array&>()))>
  IndexSpan(const Array& array) : IndexSpan(std::data(array), std::size(array)) {}

  detail::Integers integers() const { return integers_; }
  std::size_t size() const { return size_; }

 private:
  detail::Integers integers_;
  std::size_t size_;
};

/// A table of embeddings. Each row of its output is the sum or the mean of a bag of its rows.
///
/// A table never changes, so threads may share one, and copies share its rows. Every member throws
/// std::invalid_argument for a bad argument, before it writes anything.
class EmbeddingBag {
 public:
  /// Converts `table`, which has num_embeddings rows of embedding_dim finite numbers, to
  /// `row_type`.
  EmbeddingBag(const EmbeddingBagOptions& options, Span<const float> table);

  /// Copies rows that have `row_type` already, as FBGEMM and PyTorch lay them out.
  static EmbeddingBag copy_rows(const EmbeddingBagOptions& options, Span<const std::uint8_t> rows);

  /// As copy_rows(), but runs on the rows where they are. They must outlive the table and its
  /// copies.
  static EmbeddingBag view_rows(const EmbeddingBagOptions& options, Span<const std::uint8_t> rows);
  static EmbeddingBag view_rows(const EmbeddingBagOptions& options,
                                std::vector<std::uint8_t>&& temporary) = delete;

  // There are no move operations, so that no table is ever left empty.
  EmbeddingBag(const EmbeddingBag&) = default;
  EmbeddingBag& operator=(const EmbeddingBag&) = default;
  ~EmbeddingBag() = default;

  /// Computes one thread id's share of `output`; call it for every id, on any threads and in any
  /// order. Bag b has the indices from offsets[b] up to offsets[b + 1], so `offsets` runs from 0 to
  /// the number of indices. `output` has embedding_dim numbers for each bag.
  void run(IndexSpan indices, IndexSpan offsets, Span<float> output, int thread_id = 0,
           int num_threads = 1) const;

  /// As run(), and multiplies each row by the weight of its index.
  void run_with_weights(IndexSpan indices, IndexSpan offsets, Span<const float> weights,
                        Span<float> output, int thread_id = 0, int num_threads = 1) const;

  EmbeddingBagOptions options() const { return options_; }

  /// The rows as they are kept, one after another.
  Span<const std::uint8_t> rows() const { return rows_; }

  /// The whole table, as the same bytes on every CPU.
  std::vector<std::uint8_t> save() const;

  /// Copies what save() gave. Refuses damaged bytes.
  static EmbeddingBag load(Span<const std::uint8_t> bytes);

  /// As load(), but runs on the rows where they are, such as in a read-only mapping. `bytes` must
  /// outlive the table and its copies. Any address serves; a multiple of 64 is fastest.
  static EmbeddingBag view(Span<const std::uint8_t> bytes);
  static EmbeddingBag view(std::vector<std::uint8_t>&& temporary) = delete;

  /// The size of the saved table at the start of `bytes`, where others may follow it.
  static std::size_t saved_size(Span<const std::uint8_t> bytes);

 private:
  struct Borrowed {};
  EmbeddingBag(Borrowed, const EmbeddingBagOptions& options, Span<const std::uint8_t> rows)
      : options_(options), rows_(rows) {}

  /// Makes room for rows of its own.
  std::uint8_t* allocate_rows(std::size_t bytes);
  EmbeddingBag with_own_rows() const;

  EmbeddingBagOptions options_;
  Span<const std::uint8_t> rows_;
  std::shared_ptr<const std::uint8_t> storage_;  // Null if the rows are borrowed.
};

}  // namespace briskgemm
