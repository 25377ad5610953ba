// A worker is one library in a process of its own. worker.cc makes the data, checks the result and
// keeps the time; one more file defines prepare() and kOutputOffset for the library.
#pragma once

#include <omp.h>

#include <cstdint>
#include <functional>
#include <string>

#include "bags.h"
#include "buffer.h"

namespace compare {

// Every case but a bag is a 2-D convolution; a GEMM is the 1x1 case with a batch of m.
// Activations are NHWC. Weights are [n][kernel][kernel][channels / groups].
struct Case {
  std::string kind;
  int batch = 1, size = 1, channels = 1, n = 1, kernel = 1, stride = 1, groups = 1;
  int pad = 0, out_size = 1, m = 1, k = 1;
  int threads = 1, copies = 1;
  // Set by a prepare() that puts all copies in one graph, as a model has them.
  bool one_call_runs_all_copies = false;

  int a_zero = 37, b_zero = 0, c_zero = 11;
  float a_scale = 0.0625f, c_scale = 1;
  Buffer<std::uint8_t> a, c;
  Buffer<std::int8_t> b;
  Buffer<float> a_float, c_float, b_scale, bias;
  // In q4 and q8 cases, b is from -8 to 7 or from -127 to 127, and there is no bias. Each 32
  // weights have one of these FP16 scales.
  Buffer<std::uint16_t> block_scales;
  Bags bags;

  bool has_blocks() const { return kind == "q4" || kind == "q8"; }
  bool float_output() const { return kind == "dynamic" || kind == "fp16" || has_blocks(); }
  bool is_conv() const { return kind == "conv"; }
};

using Call = std::function<void()>;

// Does the one-time work and returns the call to time, or an empty Call for a case that the library
// doesn't offer.
Call prepare(Case& c);

// A call of work(thread id, thread count) on each of the case's threads.
template <typename Work>
Call on_threads(const Case& c, const Work& work) {
  if (c.threads == 1) return [work] { work(0, 1); };
  return [work, threads = c.threads] {
#pragma omp parallel num_threads(threads)
    work(omp_get_thread_num(), threads);
  };
}

// 128 for a library whose output bytes are signed, else 0.
extern const int kOutputOffset;

}  // namespace compare
