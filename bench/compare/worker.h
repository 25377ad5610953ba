// A worker is one library in a process of its own. worker.cc makes the data, checks the result and
// keeps the time; one more file defines prepare() and kOutputOffset for the library.
#pragma once

#include <cstdint>
#include <functional>
#include <new>
#include <string>
#include <vector>

namespace compare {

// Aligns to a cache line, and leaves a line of slack because XNNPACK reads past the end.
template <typename T>
struct Allocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};

  T* allocate(std::size_t count) {
    return static_cast<T*>(operator new((count * sizeof(T) / 64 + 2) * 64, kAlignment));
  }
  void deallocate(T* data, std::size_t /*count*/) { operator delete(data, kAlignment); }
  bool operator==(const Allocator&) const = default;
};

template <typename T>
using Buffer = std::vector<T, Allocator<T>>;

// Every case is a 2-D convolution; a GEMM is the 1x1 case with a batch of m.
// Activations are NHWC. Weights are [n][kernel][kernel][channels / groups].
struct Case {
  std::string kind;
  int batch = 1, size = 1, channels = 1, n = 1, kernel = 1, stride = 1, groups = 1;
  int pad = 0, out_size = 1, m = 1, k = 1;
  int threads = 1, copies = 1;

  int a_zero = 37, b_zero = 0, c_zero = 11;
  float a_scale = 0.0625f, c_scale = 1;
  Buffer<std::uint8_t> a, c;
  Buffer<std::int8_t> b;
  Buffer<float> a_float, c_float, b_scale, bias;

  bool float_output() const { return kind == "dynamic" || kind == "fp16"; }
  bool is_conv() const { return kind == "conv"; }
};

using Call = std::function<void()>;

// Does the one-time work and returns the call to time, or an empty Call for a case that the library
// doesn't offer.
Call prepare(Case& c);

// 128 for a library whose output bytes are signed, else 0.
extern const int kOutputOffset;

}  // namespace compare
