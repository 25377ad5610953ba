// usage: parity               prints a line for each trial of each case
//        parity --digests     prints a line for each case
//        parity --check FILE  fails unless those lines are the ones in FILE
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "parity/parity.h"

namespace briskgemm::parity {
namespace {

constexpr int kTrialsPerCase = 400;

std::map<std::string, void (*)(Trial&)>& cases() {
  static std::map<std::string, void (*)(Trial&)> by_name;
  return by_name;
}

std::ostream& operator<<(std::ostream& out, const Digest& digest) {
  return out << std::hex << std::setw(16) << std::setfill('0') << digest.value() << std::dec;
}

void run_cases(std::ostream& trial_lines, std::ostream& case_lines) {
  for (const auto& [name, body] : cases()) {
    Digest whole;
    for (int seed = 0; seed < kTrialsPerCase; ++seed) {
      Trial trial{.random = test::SeededRandom(seed), .notes = {}, .digest = {}};
      body(trial);
      trial_lines << name << " seed=" << seed << trial.notes << ": " << trial.digest << '\n';
      const std::uint64_t value = trial.digest.value();
      whole.add(&value, sizeof value);
    }
    case_lines << name << ' ' << whole << '\n';
  }
}

int run(const std::vector<std::string>& arguments) {
  std::ostringstream trial_lines;
  std::ostringstream case_lines;
  run_cases(trial_lines, case_lines);
  if (arguments.empty()) {
    std::cout << trial_lines.str();
    return 0;
  }
  if (arguments.size() == 1 && arguments[0] == "--digests") {
    std::cout << case_lines.str();
    return 0;
  }
  if (arguments.size() == 2 && arguments[0] == "--check") {
    std::ostringstream recorded;
    recorded << std::ifstream(arguments[1]).rdbuf();
    if (recorded.str() == case_lines.str()) return 0;
    std::cerr << "These digests differ from those in " << arguments[1]
              << ". scripts/parity shows where, and records new cases.\n"
              << case_lines.str();
    return 1;
  }
  std::cerr << "usage: parity [--digests | --check FILE]\n";
  return 2;
}

}  // namespace

bool add_case(const char* name, void (*body)(Trial& trial)) {
  return cases().emplace(name, body).second;
}

}  // namespace briskgemm::parity

int main(int argc, char** argv) { return briskgemm::parity::run({argv + 1, argv + argc}); }
