#include "bags.h"

#include <sys/mman.h>
#include <algorithm>
#include <cstring>
#include <random>

#include "half.h"

namespace compare {
namespace {

using Byte = std::uint8_t;

bool has_codes(const Bags& bags) { return bags.bits <= 8; }

// The size of a row's real numbers: its values, or else its scale and its bias.
int real_bytes(const Bags& bags) { return bags.bits == 32 || bags.bits == 8 ? 4 : 2; }

std::int64_t code_bytes(const Bags& bags) {
  return has_codes(bags) ? (bags.dim * bags.bits + 7) / 8 : 0;
}
std::int64_t reals_in_row(const Bags& bags) { return has_codes(bags) ? 2 : bags.dim; }
std::int64_t row_bytes(const Bags& bags) {
  return code_bytes(bags) + reals_in_row(bags) * real_bytes(bags);
}

double real_at(const Bags& bags, const Byte* row, std::int64_t number) {
  const Byte* from = row + code_bytes(bags) + number * real_bytes(bags);
  if (real_bytes(bags) == 2) return half_value(from[0] | from[1] << 8);
  float value = 0;
  std::memcpy(&value, from, sizeof value);
  return value;
}

void fill_row(const Bags& bags, std::mt19937& random, Byte* row) {
  for (std::int64_t i = 0; i < code_bytes(bags); ++i) row[i] = static_cast<Byte>(random());
  for (std::int64_t i = 0; i < reals_in_row(bags); ++i) {
    // Magnitudes are from 1/32 to 1/2.
    const auto half = static_cast<std::uint16_t>(0x2800 + (random() & 0x8fff));
    const float value = half_value(half);
    const void* number = real_bytes(bags) == 2 ? static_cast<const void*>(&half) : &value;
    std::memcpy(row + code_bytes(bags) + i * real_bytes(bags), number, real_bytes(bags));
  }
}

void fill_table(Bags& bags, std::mt19937& random) {
  const std::int64_t bytes = bags.rows * row_bytes(bags);
  // On small pages, a large table's speed depends on where it happens to land.
  bags.table.reserve(bytes);
  const auto first_page = reinterpret_cast<std::uintptr_t>(bags.table.data()) / 4096 * 4096;
  madvise(reinterpret_cast<void*>(first_page), bytes, MADV_HUGEPAGE);
  bags.table.resize(bytes);

  // Drawing a gigabyte would take long, so the rows repeat.
  constexpr std::int64_t kDistinctRows = 4093;
  for (std::int64_t row = 0; row < bags.rows; ++row) {
    Byte* to = &bags.table[row * row_bytes(bags)];
    if (row < kDistinctRows) {
      fill_row(bags, random, to);
    } else {
      std::memcpy(to, to - kDistinctRows * row_bytes(bags), row_bytes(bags));
    }
  }
}

}  // namespace

Bags make_bags(std::istream& sizes) {
  Bags bags;
  sizes >> bags.bits >> bags.rows >> bags.dim >> bags.count >> bags.length;
  std::mt19937 random(7);
  fill_table(bags, random);
  for (std::int64_t bag = 0; bag <= bags.count; ++bag) bags.offsets.push_back(bag * bags.length);
  const std::int64_t calls =
      std::min<std::int64_t>(2 * bags.rows, 1 << 21) / bags.offsets.back() + 2;
  bags.pool.resize(calls * bags.offsets.back());
  for (std::int64_t& index : bags.pool) index = static_cast<std::int64_t>(random() % bags.rows);
  return bags;
}

std::string bag_verdict(const Bags& bags, const Buffer<float>& sums) {
  for (std::int64_t at = 0; at < bags.count * bags.dim; ++at) {
    const std::int64_t bag = at / bags.dim;
    const std::int64_t column = at % bags.dim;
    double want = 0;
    double size = 0;
    for (std::int64_t i = bags.offsets[bag]; i < bags.offsets[bag + 1]; ++i) {
      const Byte* row = &bags.table[bags.pool[i] * row_bytes(bags)];
      double value = real_at(bags, row, has_codes(bags) ? 0 : column);
      double bias = 0;
      if (has_codes(bags)) {
        const std::int64_t bit = column * bags.bits;
        value *= row[bit / 8] >> (bit % 8) & ((1 << bags.bits) - 1);
        bias = real_at(bags, row, 1);
      }
      want += value + bias;
      size += std::abs(value) + std::abs(bias);
    }
    if (!(std::abs(sums[at] - want) <= 1e-5 * size)) {
      return "wrong got " + std::to_string(sums[at]) + " want " + std::to_string(want);
    }
  }
  return "ok -";
}

}  // namespace compare
