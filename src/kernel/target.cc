#include "kernel/target.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "kernel/backend.h"

namespace briskgemm {
namespace {

enum class Source : u8 { kUnset, kCpu, kEnvironment, kForced };

struct alignas(2) Selection {
  Target target = Target::kPortable;
  Source source = Source::kUnset;
};

// Atomics that any thread may fill, because fork can leave a lock or a static's guard held.
std::atomic<Selection> default_selection{Selection{}};
std::atomic<Selection> current_selection{Selection{}};

bool is_name_of(Target target, std::string_view text) {
  const auto same_letter = [](char typed, char capital) {
    return typed == capital || (typed >= 'a' && typed - 'a' + 'A' == capital);
  };
  return std::ranges::equal(text, std::string_view(target_name(target)), same_letter);
}

Selection select_by_default() {
  const char* wanted = std::getenv("FBGEMM_ENABLE_INSTRUCTIONS");
  Target best = Target::kPortable;
  for (const Target target : kAllTargets) {
    if (!cpu_supports(target)) continue;
    if (wanted != nullptr && is_name_of(target, wanted)) return {target, Source::kEnvironment};
    best = target;
  }
  return {best, Source::kCpu};
}

Selection unforced_selection() {
  Selection selection = default_selection.load(std::memory_order_relaxed);
  if (selection.source == Source::kUnset) {
    selection = select_by_default();
    default_selection.store(selection, std::memory_order_relaxed);
  }
  return selection;
}

[[gnu::cold, gnu::noinline]] Selection first_selection() {
  Selection current;
  const Selection first = unforced_selection();
  return current_selection.compare_exchange_strong(current, first) ? first : current;
}

Selection selection() {
  const Selection current = current_selection.load(std::memory_order_relaxed);
  return current.source != Source::kUnset ? current : first_selection();
}

}  // namespace

const char* target_name(Target target) {
  return std::to_array(kTargetRecords).at(std::to_underlying(target)).name;
}

bool cpu_supports(Target target) { return backend_of(target).supports(target); }

void force_target(std::optional<Target> target) {
  if (!target) {
    current_selection = unforced_selection();
  } else if (cpu_supports(*target)) {
    current_selection = Selection{*target, Source::kForced};
  }
}

Target selected_target() { return selection().target; }

const char* selection_reason() {
  switch (selection().source) {
    case Source::kForced:
      return "forced by the program";
    case Source::kEnvironment:
      return "set by FBGEMM_ENABLE_INSTRUCTIONS";
    default:
      return "the best that this CPU supports";
  }
}

}  // namespace briskgemm
