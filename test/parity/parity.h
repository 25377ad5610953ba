// One program that builds against BriskGEMM and against the real FBGEMM, and prints a digest of
// each result. scripts/parity compares the two. To add cases, put a file of them in this folder:
//
//     PARITY_CASE(transpose) {
//       const int rows = trial.choose("rows", 1, 100);
//       ...
//       trial.record(result);
//     }
//
// and run scripts/parity. The body runs once for each seed. It may use only FBGEMM's interface, and
// only inputs on which the two libraries are meant to agree.
#pragma once

#include "support/hashed_trial.h"

namespace briskgemm::parity {

using test::Digest;
using Trial = test::HashedTrial;

bool add_case(const char* name, void (*body)(Trial& trial));

}  // namespace briskgemm::parity

#define PARITY_CASE(name)                                                                       \
  void name##_case(::briskgemm::parity::Trial& trial);                                          \
  [[maybe_unused]] const bool name##_added = ::briskgemm::parity::add_case(#name, name##_case); \
  void name##_case(::briskgemm::parity::Trial& trial)
