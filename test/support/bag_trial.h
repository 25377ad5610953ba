// A call of one of FBGEMM's embedding kernels on guarded arrays, beside the oracle's result.
#pragma once

#include <gtest/gtest.h>
#include <vector>

#include "support/row_model.h"

namespace briskgemm::test {

struct BagCase {
  RowModel row;
  RowType output_type = RowType::kFloat32;
  bool wide_indices = true;
  bool wide_offsets = true;
  bool weighted = false;
  bool positional = false;
  bool mean = false;
  bool use_offsets = true;
  bool no_bag = false;
  // Only with float output, the pair last, no gaps, and rows that are not BF16.
  bool row_wise_sparse = false;
  int input_gap = 0;  // In elements.
  int output_gap = 0;
  i64 table_rows = 9;
};

// Draws all options but the row's type and length.
BagCase random_bag_case(Random& random, RowType type, int dim);

// A test may spoil the members before it runs the trial.
struct BagTrial {
  BagTrial(Random& random, const BagCase& bag_case, std::vector<i64> bag_lengths);

  // Succeeds if the kernel returns `verdict`, writes the oracle's bits for the first `good_bags`
  // bags, and leaves alone the gaps and all bags after the next one.
  testing::AssertionResult gives(bool verdict, i64 good_bags) const;
  testing::AssertionResult is_right() const { return gives(true, std::ssize(lengths)); }

  BagCase options;
  std::vector<i64> lengths;
  std::vector<i64> indices;
  std::vector<float> weights;
  std::vector<i32> mapping;  // For a row-wise sparse table.
  i64 first_offset;
  bool guards_starts;  // Else the guard pages follow the arrays.
  u64 table_seed;
};

}  // namespace briskgemm::test
