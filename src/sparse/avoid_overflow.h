#pragma once

#include "base/numbers.h"

namespace briskgemm {

// Moves weights in the odd rows of b (k x n) toward zero, until no pair of products with a row of
// a (m x k) leaves int16. T is i8, or float with values from -128 to 127.
template <class T>
void avoid_overflow(int m, int n, int k, const u8* a, i64 lda, T* b, i64 ldb);

}  // namespace briskgemm
