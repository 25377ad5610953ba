// Checks a call of an EmbeddingBag, and runs one thread id's share of its bags.
#include "base/overlap.h"
#include "base/partition.h"
#include "briskgemm/embedding_bag.h"
#include "embedding/bags.h"
#include "embedding/index_checks.h"
#include "embedding/table.h"

namespace briskgemm {
namespace {

// What a bag costs beside its rows, in rows. On Zen 5, with 64 codes a row in L2, a bag takes about
// 3 ns more than its rows, which take 1.8 ns each.
constexpr i64 kBagCost = 2;

struct Call {
  const char* where;
  IndexSpan indices;
  IndexSpan offsets;
  const Span<const float>* weights;  // May be null.
  Span<float> output;
  int thread_id;
  int num_threads;
};

i64 bytes_of(IndexSpan span) { return span.size() * (span.integers().is_64_bit ? 8 : 4); }

// Checks that an array which is read is there, and that writing the output leaves it as it is.
void check_input(const Call& call, const char* name, const void* data, i64 bytes) {
  if (bytes == 0) return;
  check_not_null(call.where, name, data);
  if (overlap(data, bytes, call.output.data(), call.output.size() * sizeof(float))) {
    fail(call.where, ": ", name, " overlaps output");
  }
}

// Every thread id checks everything, so that all refuse a bad call and none has written.
void check_call(const EmbeddingBag& table, const Call& call) {
  const char* where = call.where;
  const EmbeddingBagOptions options = table.options();
  check_thread(where, call.thread_id, call.num_threads);
  if (call.offsets.size() == 0)
    fail(where, ": offsets is empty, but needs one more entry than there are bags");
  const auto bag_count = static_cast<i64>(call.offsets.size() - 1);
  const auto index_count = static_cast<i64>(call.indices.size());
  i64 output_size = 0;
  if (__builtin_mul_overflow(bag_count, options.embedding_dim, &output_size) ||
      call.output.size() != static_cast<u64>(output_size)) {
    fail(where, ": output has ", call.output.size(), " elements, but the ", call.offsets.size(),
         " offsets give ", bag_count, " bags of ", options.embedding_dim);
  }
  if (bag_count > 0) check_not_null(where, "output", call.output.data());
  if (call.weights != nullptr) {
    if (call.weights->size() != call.indices.size()) {
      fail(where, ": weights has ", call.weights->size(), " elements, but there are ", index_count,
           " indices");
    }
    check_input(call, "weights", call.weights->data(), index_count * sizeof(float));
  }
  check_input(call, "indices", call.indices.integers().data, bytes_of(call.indices));
  check_input(call, "offsets", call.offsets.integers().data, bytes_of(call.offsets));
  check_input(call, "the table", table.rows().data(), table.rows().size());

  check_offsets(where, call.offsets.integers(), bag_count);
  if (const i64 last = integer_at(call.offsets.integers(), bag_count); last != index_count) {
    fail(where, ": offsets[", bag_count, "] is ", last,
         ", but the last offset must be the number of indices, ", index_count);
  }
  check_indices(where, call.indices.integers(), index_count, options.num_embeddings);
}

// The first bag of a thread id. Each cut is made at the end of a bag that is nearest to an even
// share of the work.
i64 first_bag_of(Integers offsets, i64 bag_count, int thread_id, int num_threads) {
  if (thread_id == 0) return 0;
  if (thread_id == num_threads) return bag_count;
  const auto work_before = [&](i64 bag) { return integer_at(offsets, bag) + bag * kBagCost; };
  const i64 goal = even_part(work_before(bag_count), num_threads, thread_id).begin;
  i64 low = 0;
  i64 high = bag_count;
  while (low < high) {
    const i64 bag = (low + high) / 2;
    const bool middle_is_before_goal = work_before(bag) + work_before(bag + 1) < 2 * goal;
    if (middle_is_before_goal) {
      low = bag + 1;
    } else {
      high = bag;
    }
  }
  return low;
}

Integers starting_at(Integers array, i64 position) {
  return {static_cast<const u8*>(array.data) + position * (array.is_64_bit ? 8 : 4),
          array.is_64_bit};
}

void run_share(const EmbeddingBag& table, const Call& call) {
  check_call(table, call);
  const Integers offsets = call.offsets.integers();
  const auto bag_count = static_cast<i64>(call.offsets.size() - 1);
  const Range bags = {first_bag_of(offsets, bag_count, call.thread_id, call.num_threads),
                      first_bag_of(offsets, bag_count, call.thread_id + 1, call.num_threads)};
  const Range indices = {integer_at(offsets, bags.begin), integer_at(offsets, bags.end)};
  const EmbeddingBagOptions options = table.options();
  const RowLayout row = row_layout(options);
  const bool is_done =
      sum_bags({.row = row,
                .table = table.rows().data(),
                .row_stride_bytes = row.bytes,
                .likely_rows = options.num_embeddings,
                .indices = starting_at(call.indices.integers(), indices.begin),
                .index_count = indices.size(),
                .index_limit = options.num_embeddings,
                .bag_count = bags.size(),
                .bounds = starting_at(offsets, bags.begin),
                .bounds_kind = BagBounds::kOffsets,
                .weights = call.weights == nullptr ? nullptr : call.weights->data() + indices.begin,
                .takes_mean = options.pooling == Pooling::kMean,
                .output = reinterpret_cast<u8*>(call.output.data() + bags.begin * row.dim),
                .output_stride_bytes = row.dim * i64{sizeof(float)}});
  if (!is_done) fail(call.where, ": the indices or the offsets changed during the call");
}

}  // namespace

void EmbeddingBag::run(IndexSpan indices, IndexSpan offsets, Span<float> output, int thread_id,
                       int num_threads) const {
  run_share(*this,
            {"EmbeddingBag::run", indices, offsets, nullptr, output, thread_id, num_threads});
}

void EmbeddingBag::run_with_weights(IndexSpan indices, IndexSpan offsets, Span<const float> weights,
                                    Span<float> output, int thread_id, int num_threads) const {
  run_share(*this, {"EmbeddingBag::run_with_weights", indices, offsets, &weights, output, thread_id,
                    num_threads});
}

}  // namespace briskgemm
