// The runtime's command line. Tokens come and go as numbers; launch.py turns text into them.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include <omp.h>

#include "model.h"

namespace {

constexpr const char* kUsage = R"(usage: llm FOLDER WEIGHTS COMMAND COUNT < TOKENS
  generate  Prints the likeliest next token, COUNT times or until the model ends its text.
  logits    Writes each token's logits as binary floats, starting afresh every COUNT tokens.
  time      Prints tokens a second in reading TOKENS, and in writing COUNT from an empty context,
            on one thread and then on two. Then prints the process's resident KiB.
)";

using Tokens = std::span<const int>;

int likeliest(const std::vector<float>& logits) {
  const auto best = std::max_element(logits.begin(), logits.end());
  if (!std::isfinite(*best)) throw std::runtime_error("the model's logits are not finite");
  return static_cast<int>(best - logits.begin());
}

void generate(llm::Model& model, Tokens prompt, int count) {
  const std::vector<int>& ends = model.config().end_tokens;
  std::vector<int> unread(prompt.begin(), prompt.end());
  for (int i = 0; i < count; ++i) {
    const int token = likeliest(model.read(unread));
    if (std::ranges::contains(ends, token)) return;
    std::cout << token << '\n' << std::flush;
    unread = {token};
  }
}

void write_logits(llm::Model& model, Tokens tokens, std::size_t window) {
  for (std::size_t first = 0; first < tokens.size(); first += window) {
    model.forget();
    const std::vector<float>& logits = model.read(
        tokens.subspan(first, std::min(window, tokens.size() - first)), llm::Logits::kOfEveryToken);
    std::cout.write(reinterpret_cast<const char*>(logits.data()), logits.size() * sizeof(float));
  }
}

// The median of three runs. The first also generates kernels and grows the cache.
template <class Work>
double seconds(llm::Model& model, const Work& work) {
  std::vector<double> times;
  for (int run = 0; run < 3; ++run) {
    model.forget();
    const double start = omp_get_wtime();
    work();
    times.push_back(omp_get_wtime() - start);
  }
  std::sort(times.begin(), times.end());
  return times[1];
}

long resident_kib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word) {
    if (word == "VmRSS:") break;
  }
  long kib = 0;
  status >> kib;
  return kib;
}

void print_speeds(llm::Model& model, Tokens prompt, int count) {
  const auto decode = [&] {
    int token = prompt[0];
    for (int i = 0; i < count; ++i) token = likeliest(model.read({&token, 1}));
  };
  for (const int threads : {1, 2}) {
    omp_set_num_threads(threads);
    std::cout << prompt.size() / seconds(model, [&] { model.read(prompt); }) << ' ';
    std::cout << count / seconds(model, decode) << ' ';
  }
  std::cout << resident_kib() << '\n';
}

// 0 unless all of `text` is a number.
int count_in(const std::string& text) {
  int count = 0;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data(), end, count).ptr == end ? count : 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string command = argc == 5 ? argv[3] : "";
  const int count = argc == 5 ? count_in(argv[4]) : 0;
  if ((command != "generate" && command != "logits" && command != "time") || count < 1) {
    std::cerr << kUsage;
    return 2;
  }
  const std::vector<int> tokens(std::istream_iterator<int>(std::cin), {});
  if (tokens.empty() || !std::cin.eof())
    throw std::runtime_error("the input must be token numbers");

  llm::Model model(argv[1], llm::format_named(argv[2]));
  if (command == "generate") generate(model, tokens, count);
  if (command == "logits") write_logits(model, tokens, count);
  if (command == "time") print_speeds(model, tokens, count);
} catch (const std::exception& error) {
  std::cerr << "llm: " << error.what() << '\n';
  return 1;
}
