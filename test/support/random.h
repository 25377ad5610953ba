#pragma once

#include <gtest/gtest.h>

#include "support/seeded_random.h"

namespace briskgemm::test {

class Random : public SeededRandom {
 public:
  // The same values in every run, unless --gtest_random_seed asks for others.
  Random() : SeededRandom(1 + GTEST_FLAG_GET(random_seed)) {}
  using SeededRandom::SeededRandom;
};

}  // namespace briskgemm::test
