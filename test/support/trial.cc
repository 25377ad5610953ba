#include "support/trial.h"

#include <algorithm>
#include <bit>
#include <sstream>

#include "support/threads.h"

namespace briskgemm::test {
namespace {

constexpr u32 kGapMarker = 77;

}  // namespace

OutputMatrix::OutputMatrix(Element element, i64 rows, int columns, i64 ld, Guard guard)
    : element_(element),
      rows_(rows),
      columns_(columns),
      ld_(ld),
      bytes_(span() * element_bytes(), guard),
      wanted_(rows * columns),
      initial_(rows * columns) {}

void OutputMatrix::expect(i64 row, int column, u32 wanted, u32 initial) {
  wanted_[row * columns_ + column] = wanted;
  initial_[row * columns_ + column] = element_ == Element::kByte ? initial & 0xff : initial;
}

// Only the start of a long gap, so that rows may lie gigabytes apart.
int OutputMatrix::watched_columns(i64 row) const {
  return row + 1 == rows_ ? columns_ : static_cast<int>(std::min<i64>(ld_, columns_ + 128));
}

void OutputMatrix::reset() const {
  for (i64 i = 0; i < rows_; ++i) {
    for (int j = 0, width = watched_columns(i); j < width; ++j) {
      const u32 bits = j < columns_ ? initial_[i * columns_ + j] : kGapMarker;
      if (element_ == Element::kByte) {
        data<u8>()[i * ld_ + j] = static_cast<u8>(bits);
      } else {
        data<u32>()[i * ld_ + j] = bits;
      }
    }
  }
}

std::string OutputMatrix::show(u32 bits) const {
  if (element_ != Element::kFloat) return std::to_string(static_cast<i32>(bits));
  std::ostringstream text;
  text.precision(9);
  text << std::bit_cast<float>(bits);
  return text.str();
}

testing::AssertionResult OutputMatrix::inspect(const Accept& accept) const {
  for (i64 i = 0; i < rows_; ++i) {
    for (int j = 0, width = watched_columns(i); j < width; ++j) {
      const i64 at = i * ld_ + j;
      const u32 bits = element_ == Element::kByte ? data<u8>()[at] : data<u32>()[at];
      const i64 index = i * columns_ + j;
      if (j < columns_ ? accept(index, bits) : bits == kGapMarker) continue;
      auto failure = testing::AssertionFailure() << "C[" << i << "][" << j << "] is " << show(bits);
      if (j >= columns_) return failure << ", but lies in the gap between rows";
      return failure << "; it was " << show(initial_[index]) << " and the answer is "
                     << show(wanted_[index]);
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult OutputMatrix::is_right() const {
  return inspect([&](i64 index, u32 bits) { return bits == wanted_[index]; });
}

testing::AssertionResult OutputMatrix::is_untouched() const {
  return inspect([&](i64 index, u32 bits) { return bits == initial_[index]; });
}

testing::AssertionResult OutputMatrix::count_writes(std::vector<int>& counts) const {
  counts.resize(wanted_.size());
  return inspect([&](i64 index, u32 bits) {
    if (bits != wanted_[index]) return bits == initial_[index];
    ++counts[index];
    return true;
  });
}

testing::AssertionResult is_right(const TrialPtr& trial, Threads threads) {
  trial->output().reset();
  trial->pack();
  (threads.at_once ? run_at_once : run_in_turn)(threads.count,
                                                [&](int id) { trial->run(id, threads.count); });
  testing::AssertionResult result = trial->output().is_right();
  if (!result) result << "\nwith " << threads.count << " threads: " << trial->describe();
  return result;
}

testing::AssertionResult shares_are_disjoint(const TrialPtr& trial, int num_threads) {
  trial->pack();
  std::vector<int> counts;
  for (int id = 0; id < num_threads; ++id) {
    trial->output().reset();
    trial->run(id, num_threads);
    if (testing::AssertionResult result = trial->output().count_writes(counts); !result) {
      return result << "\nafter id " << id << " of " << num_threads << ": " << trial->describe();
    }
  }
  const auto wrong = std::find_if(counts.begin(), counts.end(), [](int n) { return n != 1; });
  if (wrong == counts.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << *wrong << " of " << num_threads << " ids wrote element "
                                     << wrong - counts.begin() << ": " << trial->describe();
}

}  // namespace briskgemm::test
