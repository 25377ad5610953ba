#include <gtest/gtest.h>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "briskgemm/embedding_bag.h"
#include "layers/reseal.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"
#include "support/row_model.h"

namespace briskgemm::test {
namespace {

// The tables in data/embedding/. Every later release must open those files, so they never change.
template <class Visit>
void for_each_sample(const Visit& visit) {
  Random random(7);
  const char* names[] = {"fp32", "fp16", "bf16", "int8", "int4", "int2"};
  for (int i = 0; i < 6; ++i) {
    const EmbeddingBagOptions options = {5, 13 + i, kRowTypes[i],
                                         i % 2 == 0 ? Pooling::kSum : Pooling::kMean};
    visit(BRISKGEMM_TEST_DATA "/embedding/" + std::string(names[i]) + ".v1",
          EmbeddingBag(options, random.values<float>(5 * options.embedding_dim, -1, 1)));
  }
}

Bytes read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<float> results(const EmbeddingBag& table) {
  std::vector<float> output(2 * table.options().embedding_dim);
  table.run(std::vector<i32>{0, 4, 1, 2, 3}, std::vector<i32>{0, 2, 5}, output);
  return output;
}

Bytes small_saved_table() {
  return EmbeddingBag({2, 3}, std::vector<float>{1, 2, 3, 4, 5, 6}).save();
}

using SavedTable = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(SavedTable);

TEST_P(SavedTable, IsTheSameBytesAsTheSample) {
  for_each_sample([](const std::string& path, const EmbeddingBag& table) {
    EXPECT_EQ(table.save(), read_file(path)) << path;
  });
}

TEST_P(SavedTable, VersionOneRunsFromAReadOnlyMapping) {
  for_each_sample([](const std::string& path, const EmbeddingBag& table) {
    const GuardedBuffer<u8> mapping(read_file(path));
    mapping.make_read_only();
    const EmbeddingBag viewed = EmbeddingBag::view(mapping);
    EXPECT_EQ(viewed.rows().data(), mapping.data() + 64);
    EXPECT_EQ(results(viewed), results(table)) << path;
    EXPECT_EQ(viewed.save(), mapping.to_vector()) << path;
  });
}

TEST_P(SavedTable, OpensAtAnyAddress) {
  for_each_sample([](const std::string& path, const EmbeddingBag& table) {
    Bytes memory = table.save();
    memory.insert(memory.begin(), 0);
    const Span<const u8> bytes(&memory[1], memory.size() - 1);
    EXPECT_EQ(results(EmbeddingBag::view(bytes)), results(table)) << path;
    const EmbeddingBag loaded = EmbeddingBag::load(bytes);
    std::fill(memory.begin(), memory.end(), 0);
    EXPECT_EQ(results(loaded), results(table)) << path;
  });
}

// For a new format version, under new names.
TEST(TableFile, DISABLED_WriteSamples) {
  for_each_sample([](const std::string& path, const EmbeddingBag& table) {
    const Bytes bytes = table.save();
    std::ofstream file(path, std::ios::binary);
    EXPECT_FALSE(std::copy(bytes.begin(), bytes.end(), std::ostreambuf_iterator(file)).failed());
  });
}

TEST(TableFile, MayHoldSeveralTables) {
  Bytes file = EmbeddingBag({0, 9}, {}).save();
  const Bytes second = small_saved_table();
  file.insert(file.end(), second.begin(), second.end());
  const std::size_t first_size = EmbeddingBag::saved_size(file);
  EXPECT_EQ(EmbeddingBag::load({file.data(), first_size}).options().embedding_dim, 9);
  EXPECT_EQ(first_size + second.size(), file.size());
}

TEST(TableFile, DamageToAnyByteIsRefused) {
  Random random;
  Bytes bytes = small_saved_table();
  for (u8& byte : bytes) {
    const u8 flip = 1 << random.between(0, 7);
    byte ^= flip;
    ASSERT_TRUE(refuses([&] { EmbeddingBag::view(bytes); })) << &byte - bytes.data();
    byte ^= flip;
  }
}

TEST(TableFile, EveryOtherLengthIsRefused) {
  const Bytes whole = small_saved_table();
  for (std::size_t size = 0; size < whole.size() + 70; ++size) {
    if (size == whole.size()) continue;
    const GuardedBuffer<u8> bytes(size);
    std::copy_n(whole.begin(), std::min(size, whole.size()), bytes.begin());
    ASSERT_TRUE(refuses([&] { EmbeddingBag::load(bytes); }, {std::to_string(size)}));
    reseal(bytes);
    ASSERT_TRUE(refuses([&] { EmbeddingBag::load(bytes); })) << size;
  }
}

// These get past the checksum, as if a faulty writer had made the file.
TEST(TableFile, RefusalsNameTheCause) {
  const auto with_byte = [](int offset, u8 byte, std::string_view cause) {
    Bytes bytes = small_saved_table();
    bytes[offset] = byte;
    reseal(bytes);
    return refuses([&] { EmbeddingBag::load(bytes); }, {"EmbeddingBag::load", cause});
  };
  EXPECT_TRUE(with_byte(0, 0, "not a saved embedding table"));
  EXPECT_TRUE(with_byte(8, 2, "version is 2"));
  EXPECT_TRUE(with_byte(32, 100, "the table needs"));
  EXPECT_TRUE(with_byte(39, 0x7f, "num_embeddings is"));
  EXPECT_TRUE(with_byte(40, 0, "embedding_dim is 0"));
  EXPECT_TRUE(with_byte(44, 6, "row_type is 6"));
  EXPECT_TRUE(with_byte(45, 2, "pooling is 2"));
  EXPECT_TRUE(with_byte(46, 1, "byte 46 is padding"));
  EXPECT_TRUE(with_byte(127, 1, "byte 127 is padding"));
}

}  // namespace
}  // namespace briskgemm::test
