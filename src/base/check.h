// Argument checks. A passing check is one compare; the message is built out of line.
#pragma once

#include <cstdint>
#include <limits>
#include <sstream>
#include <stdexcept>

namespace briskgemm {

inline constexpr std::int64_t kIntMax = std::numeric_limits<int>::max();

// The parts come by value, so that a caller needn't keep them in memory for a check that passes.
template <class Error = std::invalid_argument, class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(message.str());
}

// For what one file of the library promises another. A broken promise is our fault and not the
// caller's, so it is a std::logic_error.
inline void expect(bool kept, const char* promise) {
  if (!kept) fail<std::logic_error>("BriskGEMM has a fault: it expected that ", promise);
}

// `where` names the entry point, `name` the argument as its header spells it.
inline void check_at_least(const char* where, const char* name, std::int64_t value,
                           std::int64_t least) {
  if (value < least) fail(where, ": ", name, " is ", value, ", but must be at least ", least);
}

inline void check_between(const char* where, const char* name, std::int64_t value,
                          std::int64_t least, std::int64_t most) {
  if (value < least || value > most) {
    fail(where, ": ", name, " is ", value, ", but must be from ", least, " to ", most);
  }
}

inline void check_not_null(const char* where, const char* name, const void* pointer) {
  if (pointer == nullptr) fail(where, ": ", name, " is null");
}

inline void check_thread(const char* where, int thread_id, int num_threads) {
  check_at_least(where, "num_threads", num_threads, 1);
  check_between(where, "thread_id", thread_id, 0, num_threads - 1);
}

}  // namespace briskgemm
