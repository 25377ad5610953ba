// The data of a bag case, and the check of its result.
#pragma once

#include <cstdint>
#include <istream>
#include <string>

#include "buffer.h"

namespace compare {

// `count` bags of `length` rows, each summed to `dim` floats. The rows have FBGEMM's formats.
struct Bags {
  const std::int64_t* indices() const { return &pool[position]; }

  // Each call takes the next indices of the pool, which is so long that a large table's rows have
  // left the caches when it starts again.
  void move_on() {
    position += offsets.back();
    if (position == pool.size()) position = 0;
  }

  int bits = 32;
  std::int64_t rows = 1;
  std::int64_t dim = 1;
  std::int64_t count = 1;
  std::int64_t length = 1;
  Buffer<std::uint8_t> table;
  Buffer<std::int64_t> offsets;
  Buffer<std::int64_t> pool;
  std::size_t position = 0;
};

// Reads BITS ROWS DIM BAGS LENGTH.
Bags make_bags(std::istream& sizes);

// Compares every sum of the first call with exact arithmetic.
std::string bag_verdict(const Bags& bags, const Buffer<float>& sums);

}  // namespace compare
