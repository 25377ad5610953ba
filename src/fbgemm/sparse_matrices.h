// A caller may fill the arrays of a sparse matrix by hand, so each use checks the part that it
// reads.
#pragma once

#include "base/partition.h"
#include "fbgemm/FbgemmSparse.h"
#include "sparse/sparse_weights.h"

namespace briskgemm {

// Checks that the count + 1 `positions` start from 0 or more, and never descend.
void check_ascending(const char* where, const char* name, const int* positions, i64 count);

// Checks that the indices of `entries` are from 0 to `most`, and returns the greatest.
int checked_greatest(const char* where, const char* name, const int* indices, Range entries,
                     int most);

// Checks all but the places of the blocks.
BlockSparseWeights checked_weights(const char* where, const fbgemm::BCSRMatrix<>& matrix);

void check_places(const char* where, const BlockSparseWeights& weights, Range rows);

}  // namespace briskgemm
