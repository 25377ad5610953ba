// usage: same_bits HASHES [NAME...]   checks the hashes on each target that this CPU has
//        same_bits --list [NAME...]   prints the arguments and the hash of each case
//        same_bits --hashes           prints a new hashes.txt, if all targets agree on it
//
// A NAME is a target, such as AVX2, or the start of some families' names. To find a case that
// differs between two machines, compare what --list prints on them.
#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "briskgemm/target.h"
#include "same_bits/cases.h"

namespace briskgemm::same_bits {
namespace {

using Hashes = std::map<std::string, std::uint64_t>;

struct Selection {
  vector<Target> targets;
  vector<Family> families;
};

// All targets unless some are named, and likewise all families.
Selection select(vector<std::string> names) {
  Selection selection;
  for (const Target target : kAllTargets) {
    if (std::erase(names, target_name(target)) > 0) selection.targets.push_back(target);
  }
  if (selection.targets.empty()) selection.targets.assign(kAllTargets.begin(), kAllTargets.end());
  for (const auto families : {fbgemm_product_families(), layer_families(), utility_families()}) {
    for (const Family& family : families) {
      bool is_named = names.empty();
      for (const std::string& name : names) is_named |= std::string(family.name).starts_with(name);
      if (is_named) selection.families.push_back(family);
    }
  }
  return selection;
}

std::uint64_t hash_of(const Family& family, bool lists_cases) {
  test::Digest name;
  name.add(family.name, std::string(family.name).size());
  test::Digest whole;
  for (int number = 0; number < family.cases; ++number) {
    Trial trial{.random = test::SeededRandom(name.value() + number), .notes = {}, .digest = {}};
    family.run(trial);
    const std::uint64_t hash = trial.digest.value();
    whole.add(&hash, sizeof hash);
    if (lists_cases) {
      std::printf("%s %d%s: %016" PRIx64 "\n", family.name, number, trial.notes.c_str(), hash);
    }
  }
  return whole.value();
}

// With `adopts`, a family that has no hash yet takes that of the first target.
bool check(const Selection& selection, Hashes& hashes, bool adopts, bool lists_cases) {
  bool all_pass = true;
  int targets_run = 0;
  for (const Target target : selection.targets) {
    const char* name = target_name(target);
    if (!cpu_supports(target)) {
      std::fprintf(stderr, "%s: skipped, as this CPU lacks it\n", name);
      continue;
    }
    force_target(target);
    ++targets_run;
    bool passes = true;
    for (const Family& family : selection.families) {
      const std::uint64_t hash = hash_of(family, lists_cases);
      if (adopts) hashes.emplace(family.name, hash);
      if (hashes[family.name] == hash) continue;
      std::fprintf(stderr, "%s: %s gives %016" PRIx64 ", not %016" PRIx64 "\n", name, family.name,
                   hash, hashes[family.name]);
      passes = false;
    }
    if (const ActivePath path = active_path(); path.target != target) {
      std::fprintf(stderr, "%s: its kernels did not run, as %s\n", name, path.reason);
      passes = false;
    }
    std::fprintf(stderr, "%s: %s\n", name, passes ? "passed" : "FAILED");
    all_pass = all_pass && passes;
  }
  return all_pass && targets_run > 0;
}

Hashes read_hashes(const std::string& path) {
  Hashes hashes;
  std::ifstream file(path);
  for (std::string family; file >> family;) file >> std::hex >> hashes[family];
  return hashes;
}

int run(const std::string& mode, const vector<std::string>& names) {
  const Selection selection = select(names);
  const bool adopts = mode == "--hashes" || mode == "--list";
  Hashes hashes = adopts ? Hashes() : read_hashes(mode);
  if (selection.families.empty() || (!adopts && hashes.empty())) {
    std::fputs("usage: same_bits HASHES|--list|--hashes [TARGET|FAMILY...]\n", stderr);
    return 2;
  }
  if (!check(selection, hashes, adopts, mode == "--list")) return 1;
  if (mode == "--hashes") {
    for (const auto& [family, hash] : hashes) {
      std::printf("%s %016" PRIx64 "\n", family.c_str(), hash);
    }
  }
  return 0;
}

}  // namespace
}  // namespace briskgemm::same_bits

int main(int argc, char** argv) {
  return briskgemm::same_bits::run(argc > 1 ? argv[1] : "",
                                   {argv + std::min(argc, 2), argv + argc});
}
