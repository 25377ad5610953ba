// Answers each line of standard input with one line:
//   THREADS LARGEST_ACTIVATION CASE  ->  "ok HASH", "wrong DETAIL" or "skip WHY"
//   time                             ->  nanoseconds per call of the last case
#include "worker.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <random>
#include <sstream>
#include <string_view>

#include "blocks.h"

namespace compare {
namespace {

Case make_case(const std::string& line) {
  Case c;
  std::istringstream in(line);
  int activation_max = 255;
  in >> c.threads >> activation_max >> c.kind;
  if (c.kind == "bag") {
    c.bags = make_bags(in);
    c.c_float.resize(c.bags.count * c.bags.dim);
    return c;
  }
  if (c.is_conv()) {
    in >> c.batch >> c.size >> c.channels >> c.n >> c.kernel >> c.stride >> c.groups;
  } else {
    in >> c.batch >> c.n >> c.channels;
  }
  if (int copies; in >> copies) c.copies = copies;
  c.pad = c.kernel / 2;
  c.out_size = (c.size + 2 * c.pad - c.kernel) / c.stride + 1;
  c.m = c.batch * c.out_size * c.out_size;
  c.k = c.kernel * c.kernel * c.channels / c.groups;
  c.b_zero = c.kind == "asymmetric" ? 3 : 0;
  c.c_scale = 0.0625f * std::sqrt(static_cast<float>(c.k));

  std::mt19937 random(7);
  // Per-channel scaling puts a trained layer's largest weight near 3.5 sigma.
  std::normal_distribution<float> bell(0, 36);
  std::vector<std::int8_t> weights(65521);
  for (auto& w : weights)
    w = static_cast<std::int8_t>(std::clamp(std::lrint(bell(random)), -127L, 127L));
  c.a.resize(static_cast<std::size_t>(c.batch) * c.size * c.size * c.channels);
  c.b.resize(static_cast<std::size_t>(c.n) * c.k);
  for (auto& x : c.a) x = static_cast<std::uint8_t>(random() % (activation_max + 1));
  for (std::size_t i = 0; i < c.b.size(); ++i) c.b[i] = weights[i % weights.size()];
  for (int j = 0; j < c.n; ++j) {
    c.b_scale.push_back(c.b_zero ? 0.015625f : 0.015625f * (1 + j % 4 * 0.25f));
    c.bias.push_back(static_cast<float>(static_cast<int>(random() % 41) - 20) * c.a_scale *
                     c.b_scale[j] * 64);
  }
  if (c.float_output()) {
    for (auto x : c.a) c.a_float.push_back((x - c.a_zero) * c.a_scale);
    c.c_float.resize(static_cast<std::size_t>(c.m) * c.n);
  } else {
    c.c.resize(static_cast<std::size_t>(c.m) * c.n);
  }
  if (c.has_blocks()) fill_blocks(c);
  return c;
}

double exact_product(const Case& c, int row, int col) {
  const int x0 = row % c.out_size * c.stride - c.pad,
            y0 = row / c.out_size % c.out_size * c.stride - c.pad;
  const int image = row / c.out_size / c.out_size, depth = c.channels / c.groups,
            group = col / (c.n / c.groups);
  std::int64_t sum = 0;
  for (int tap = 0; tap < c.kernel * c.kernel; ++tap) {
    const int y = y0 + tap / c.kernel, x = x0 + tap % c.kernel;
    if (y < 0 || x < 0 || y >= c.size || x >= c.size) continue;
    const auto* a =
        &c.a[((static_cast<std::size_t>(image) * c.size + y) * c.size + x) * c.channels +
             group * depth];
    const auto* b = &c.b[static_cast<std::size_t>(col) * c.k + tap * depth];
    for (int i = 0; i < depth; ++i) sum += (a[i] - c.a_zero) * (b[i] - c.b_zero);
  }
  return static_cast<double>(sum) * c.a_scale;
}

// Compares 400 outputs, the last one among them, with exact arithmetic.
std::string verdict(const Case& c) {
  if (c.kind == "pack") return "ok -";
  if (c.kind == "bag") return bag_verdict(c.bags, c.c_float);
  if (c.has_blocks()) return block_verdict(c);
  std::mt19937 random(11);
  for (int sample = 0; sample < 400; ++sample) {
    const int row = sample ? random() % c.m : c.m - 1, col = sample ? random() % c.n : c.n - 1;
    const std::size_t at = static_cast<std::size_t>(row) * c.n + col;
    double want = exact_product(c, row, col), got = 0, tolerance = 0.51;
    if (c.kind != "fp16") want = want * c.b_scale[col] + c.bias[col];
    if (c.float_output()) {
      got = c.c_float[at];
      tolerance = 1e-4 * (std::abs(want) + c.k);
    } else {
      want = std::clamp(want / c.c_scale + c.c_zero, static_cast<double>(c.c_zero), 255.0);
      got = static_cast<std::uint8_t>(c.c[at] + kOutputOffset);
    }
    if (!(std::abs(got - want) <= tolerance)) {
      return "wrong got " + std::to_string(got) + " want " + std::to_string(want);
    }
  }
  if (c.float_output()) return "ok -";
  const std::string_view bytes(reinterpret_cast<const char*>(c.c.data()), c.c.size());
  return "ok " + std::to_string(std::hash<std::string_view>{}(bytes));
}

// Warms up for a millisecond, then returns the median over about 3 ms of calls.
double nanoseconds_per_call(const std::vector<Call>& calls) {
  using Clock = std::chrono::steady_clock;
  const auto since = [](Clock::time_point t) {
    return std::chrono::duration<double, std::nano>(Clock::now() - t).count();
  };
  long warmups = 0;
  const auto start = Clock::now();
  for (; warmups == 0 || since(start) < 1e6; ++warmups) {
    for (auto& call : calls) call();
  }
  const long repeats = std::max(1L, warmups / 4);
  std::vector<double> samples;
  for (const auto begin = Clock::now(); samples.empty() || since(begin) < 3e6;) {
    const auto t = Clock::now();
    for (long i = 0; i < repeats; ++i) {
      for (auto& call : calls) call();
    }
    samples.push_back(since(t) / static_cast<double>(repeats * calls.size()));
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

void serve() {
  Case c;
  std::vector<Call> calls;
  for (std::string line; std::getline(std::cin, line);) {
    if (line == "time") {
      const int copies_in_a_call = c.one_call_runs_all_copies ? c.copies : 1;
      std::cout << nanoseconds_per_call(calls) / copies_in_a_call << '\n' << std::flush;
      continue;
    }
    try {
      calls.clear();
      c = Case();  // Frees a large table before the next is made.
      c = make_case(line);
      calls.push_back(prepare(c));
      if (!c.one_call_runs_all_copies) {
        for (int copy = 1; copy < c.copies; ++copy) calls.push_back(prepare(c));
      }
      if (calls[0]) calls[0]();
      std::cout << (calls[0] ? verdict(c) : "skip not offered") << '\n' << std::flush;
    } catch (const std::exception& error) {
      const std::string why = error.what();
      std::cout << "skip " << why.substr(0, why.find('\n')) << '\n' << std::flush;
    }
  }
}

}  // namespace
}  // namespace compare

int main() { compare::serve(); }
