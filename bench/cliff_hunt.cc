// Times random pairs of cases that differ a little in one number, on one thread, and lists the
// largest steps in speed.
//
//   cliff_hunt conv|product SEED SECONDS     hunts
//   cliff_hunt "conv groups=8 ..." ...       times each case, written as the list has it
#include <chrono>
#include <cmath>
#include <cstdio>
#include <limits>
#include <sstream>
#include <stdexcept>

#include "cases.h"

namespace briskgemm::bench {
namespace {

using Random = std::mt19937;
using Clock = std::chrono::steady_clock;

// Below this a call is mostly overhead, and above it the hunt gets through too few pairs.
constexpr double kFewestOperations = 1e6;
constexpr double kMostOperations = 4e8;
constexpr double kMostElements = 2e6;
constexpr std::size_t kListed = 20;

struct Knob {
  std::string name;
  int usual;  // Left out where a case is written.
  int least;
  int most;
  int percent_drawn;  // How often a random case has another value than the usual one.
};

std::vector<Knob> knobs_of(const std::string& kind) {
  std::vector<Knob> knobs = {
      {"layer", 0, 0, 1, 100}, {"signed", 0, 0, 1, 50}, {"transposed", 0, 0, 1, 40}};
  if (kind == "product") {
    knobs.insert(knobs.end(), {{"format", kStatic, kStatic, kSingle, 80},
                               {"m", 1, 1, 1024, 100},
                               {"n", 1, 1, 4096, 100},
                               {"k", 1, 1, 10000, 100}});
    return knobs;
  }
  if (kind != "conv") throw std::invalid_argument("not conv or product: " + kind);
  knobs.insert(knobs.end(), {{"zero_points", 0, 0, 1, 40},
                             {"dims", 2, 1, 3, 40},
                             {"batch", 1, 1, 8, 20},
                             {"groups", 1, 1, 256, 65},
                             {"inputs", 1, 1, 256, 80},
                             {"outputs", 1, 1, 256, 80},
                             {"pad", 1, 0, 2, 40}});
  for (const std::string axis : {"_t", "_h", "_w"}) {
    knobs.insert(knobs.end(), {{"image" + axis, 28, 4, 200, 100},
                               {"kernel" + axis, 3, 1, 20, 50},
                               {"stride" + axis, 1, 1, 5, 35},
                               {"dilation" + axis, 1, 1, 8, 20}});
  }
  return knobs;
}

// Whether a convolution has the axis that a knob is about, if any.
bool applies(const Knob& knob, const Case& c) {
  if (knob.name.ends_with("_t")) return c.at("dims") == 3;
  return !knob.name.ends_with("_h") || c.at("dims") >= 2;
}

// Small numbers are likelier than large ones, and half of the large ones are round.
int draw(const Knob& knob, Random& random) {
  if (static_cast<int>(random() % 100) >= knob.percent_drawn) return knob.usual;
  if (knob.most <= kSingle) return std::uniform_int_distribution(knob.least, knob.most)(random);
  std::uniform_real_distribution exponent(std::log(knob.least), std::log(knob.most + 1));
  const int value = static_cast<int>(std::exp(exponent(random)));
  return value > 8 && random() % 2 == 0 ? value / 8 * 8 : value;
}

bool is_worth_timing(const Case& c) {
  return is_offered(c) && operations(c) >= kFewestOperations && operations(c) <= kMostOperations &&
         elements(c) <= kMostElements;
}

struct Pair {
  Case slow;
  Case fast;
  std::string changed;
  double slow_seconds = std::numeric_limits<double>::infinity();
  double fast_seconds = slow_seconds;

  // How much longer `slow` takes than any greater work or data of its own explains.
  double step() const {
    const double explained =
        std::max({1.0, operations(slow) / operations(fast), elements(slow) / elements(fast)});
    return slow_seconds / fast_seconds / explained;
  }
};

Pair draw_pair(const std::vector<Knob>& knobs, Random& random) {
  while (true) {
    Case first;
    for (const Knob& knob : knobs) first[knob.name] = draw(knob, random);
    const Knob& knob = knobs[random() % knobs.size()];
    // Another format or number of dimensions is no neighbour.
    if (knob.name == "format" || knob.name == "dims" || !applies(knob, first)) continue;
    Case second = first;
    const int value = second[knob.name] += random() % 2 == 0 ? 1 : -1;
    // Nor is a convolution's transpose.
    if (value < knob.least || value > knob.most || (knob.name == "transposed" && is_conv(first))) {
      continue;
    }
    if (is_worth_timing(first) && is_worth_timing(second)) return {first, second, knob.name};
  }
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// The fastest call of those that fit in `seconds`, after one that generates the kernels.
double best_seconds(const Work& work, double seconds) {
  work();
  double best = std::numeric_limits<double>::infinity();
  const Clock::time_point start = Clock::now();
  do {
    const Clock::time_point before = Clock::now();
    work();
    best = std::min(best, seconds_since(before));
  } while (seconds_since(start) < seconds);
  return best;
}

void measure(Pair& pair, double seconds) {
  pair.slow_seconds = std::min(pair.slow_seconds, best_seconds(work_of(pair.slow), seconds));
  pair.fast_seconds = std::min(pair.fast_seconds, best_seconds(work_of(pair.fast), seconds));
  if (pair.slow_seconds >= pair.fast_seconds) return;
  std::swap(pair.slow, pair.fast);
  std::swap(pair.slow_seconds, pair.fast_seconds);
}

std::string describe(const std::string& kind, const Case& c) {
  std::string text = kind;
  for (const Knob& knob : knobs_of(kind)) {
    if (c.at(knob.name) == knob.usual || !applies(knob, c)) continue;
    text += " " + knob.name + "=" + std::to_string(c.at(knob.name));
  }
  return text;
}

Case parse(const std::string& text) {
  std::istringstream words(text);
  std::string word;
  words >> word;
  Case c;
  for (const Knob& knob : knobs_of(word)) c[knob.name] = knob.usual;
  while (words >> word) {
    const std::size_t equals = word.find('=');
    const auto found = c.find(word.substr(0, equals));
    if (found == c.end()) throw std::invalid_argument("no such number: " + word);
    found->second = std::stoi(word.substr(equals + 1));
  }
  if (!is_offered(c)) throw std::invalid_argument("that interface does not take: " + text);
  return c;
}

void hunt(const std::string& kind, int seed, double seconds) {
  const std::vector<Knob> knobs = knobs_of(kind);
  Random random(seed);
  std::vector<Pair> pairs;
  const Clock::time_point start = Clock::now();
  while (seconds_since(start) < seconds) {
    Pair& pair = pairs.emplace_back(draw_pair(knobs, random));
    measure(pair, 3e-4);
    if (pair.step() > 1.5) measure(pair, 2e-3);  // It may have been noise.
  }
  std::ranges::sort(pairs, std::greater(), &Pair::step);
  const auto over = [&](double step) {
    return std::ranges::count_if(pairs, [&](const Pair& pair) { return pair.step() > step; });
  };
  std::printf("%zu pairs; %td steps over 1.5x, %td over 2x, %td over 3x\n", pairs.size(), over(1.5),
              over(2), over(3));
  pairs.resize(std::min(pairs.size(), kListed));
  for (const Pair& pair : pairs) {
    std::printf("%4.1fx %7.1f us, but %7.1f with %s=%d: \"%s\"\n", pair.step(),
                pair.slow_seconds * 1e6, pair.fast_seconds * 1e6, pair.changed.c_str(),
                pair.fast.at(pair.changed), describe(kind, pair.slow).c_str());
  }
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    throw std::invalid_argument(
        "usage: cliff_hunt conv|product SEED SECONDS, or cliff_hunt CASE...");
  }
  if (arguments.size() == 3 && !arguments[1].contains(' ')) {
    return hunt(arguments[0], std::stoi(arguments[1]), std::stod(arguments[2]));
  }
  for (const std::string& text : arguments) {
    const Work work = work_of(parse(text));
    const double seconds = best_seconds(work, 0.03);
    std::printf("%9.2f us %6.1f GOP/s  %s\n", seconds * 1e6, work.operations * 1e-9 / seconds,
                text.c_str());
  }
}

}  // namespace
}  // namespace briskgemm::bench

int main(int argc, char** argv) {
  try {
    briskgemm::bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
