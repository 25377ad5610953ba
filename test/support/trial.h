// A call to the library with its operands and its right answer, so that one piece of code can check
// any entry point. int8_trial.h, conv_trial.h and float_trial.h make them.
#pragma once

#include <gtest/gtest.h>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "support/guarded_buffer.h"

namespace briskgemm::test {

enum class Element : u8 { kByte, kInt32, kFloat };

// An output matrix that knows the bits that it should come to hold.
class OutputMatrix {
 public:
  OutputMatrix(Element element, i64 rows, int columns, i64 ld, Guard guard);

  // `initial` is what the element holds before the call, and must differ from `wanted`.
  void expect(i64 row, int column, u32 wanted, u32 initial);

  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(bytes_.data());
  }
  i64 ld() const { return ld_; }
  // Elements from the first to the last, gaps between rows included.
  i64 span() const { return rows_ == 0 ? 0 : (rows_ - 1) * ld_ + columns_; }

  void reset() const;
  testing::AssertionResult is_right() const;
  testing::AssertionResult is_untouched() const;
  // Adds 1 to the count of each element that is right. The others must be untouched.
  testing::AssertionResult count_writes(std::vector<int>& counts) const;

 private:
  using Accept = std::function<bool(i64 index, u32 bits)>;
  testing::AssertionResult inspect(const Accept& accept) const;
  int watched_columns(i64 row) const;
  int element_bytes() const { return element_ == Element::kByte ? 1 : 4; }
  std::string show(u32 bits) const;

  Element element_;
  i64 rows_;
  int columns_;
  i64 ld_;
  GuardedBuffer<u8> bytes_;
  std::vector<u32> wanted_;
  std::vector<u32> initial_;
};

class Trial {
 public:
  virtual ~Trial() = default;
  virtual std::string describe() const = 0;
  virtual const OutputMatrix& output() const = 0;
  // Making a trial doesn't call the library. This packs the weights, and must come first.
  virtual void pack() = 0;
  virtual void run(int thread_id, int num_threads) const = 0;
};
using TrialPtr = std::shared_ptr<Trial>;

struct Threads {
  int count = 1;
  bool at_once = false;
};

// Packs, runs every id, and compares each bit of the output and of the gaps between its rows.
testing::AssertionResult is_right(const TrialPtr& trial, Threads threads = {});

// Runs each id alone on a fresh output. Exactly one of them must write each element.
testing::AssertionResult shares_are_disjoint(const TrialPtr& trial, int num_threads);

}  // namespace briskgemm::test
