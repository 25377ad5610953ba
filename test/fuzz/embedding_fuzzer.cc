// Whatever the bytes, opening them either throws std::invalid_argument or gives a table that runs
// within its arrays and saves the same bytes.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <vector>

#include "base/numbers.h"
#include "briskgemm/embedding_bag.h"
#include "layers/reseal.h"
#include "support/guarded_buffer.h"

namespace briskgemm::test {
namespace {

void sum_first_and_last_row(const EmbeddingBag& table) {
  const EmbeddingBagOptions options = table.options();
  if (options.num_embeddings == 0) return;
  table.run(std::vector<i64>{0, options.num_embeddings - 1}, std::vector<i64>{0, 2},
            GuardedBuffer<float>(options.embedding_dim));
}

void open_table(Span<const u8> input) {
  const GuardedBuffer<u8> bytes(std::vector<u8>(input.begin(), input.end()));
  std::optional<EmbeddingBag> table;
  try {
    if (EmbeddingBag::saved_size(bytes) > bytes.size()) std::abort();
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch)
    // Resealing may yet mend the size.
  }
  reseal(bytes);
  try {
    table = EmbeddingBag::view(bytes);
  } catch (const std::invalid_argument&) {
    return;
  }
  if (!std::ranges::equal(table->save(), bytes)) std::abort();
  sum_first_and_last_row(*table);
}

}  // namespace
}  // namespace briskgemm::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  briskgemm::test::open_table({data, size});
  return 0;
}
