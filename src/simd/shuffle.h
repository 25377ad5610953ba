// Rearranges the elements of vectors, for *.simd.cc files.
#pragma once

#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

template <class Source, class V, int... kLane>
V shuffle_lanes(V a, V b, std::integer_sequence<int, kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, Source{}(kLane)...);
}

// Element i of the result is element source(i) of `a` and `b` laid end to end. `source` is a lambda
// that captures nothing, so that it can run at compile time.
template <class V, class Source>
V shuffle(V a, V b, Source /*source*/) {
  return shuffle_lanes<Source>(a, b, std::make_integer_sequence<int, kCountOf<V>>{});
}

// Reads `a` and `b` as spans of kSpan elements of type T. Of each span it takes the lower or the
// upper half, and alternates runs of kRun elements from `a` and from `b`. By default a span is 16
// bytes, which takes one instruction:
//
//     unpack<u32, 0>({a0 a1 a2 a3 | a4 a5 a6 a7}, {b0 ...}) = {a0 b0 a1 b1 | a4 b4 a5 b5}
template <class T, int kHalf, int kSpan = 16 / sizeof(T), int kRun = 1, class V>
V unpack(V a, V b) {
  constexpr int kCount = sizeof(V) / sizeof(T);
  using Elements = Vector<T, kCount>;
  return as<V>(shuffle(as<Elements>(a), as<Elements>(b), [](int i) {
    const int half_start = i / kSpan * kSpan + kHalf * kSpan / 2;
    const int run = i % kSpan / kRun;
    const int vector_start = run % 2 * kCount;
    return vector_start + half_start + run / 2 * kRun + i % kRun;
  }));
}

}  // namespace
}  // namespace briskgemm
