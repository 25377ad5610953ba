// Splits a dense pass so that taps which would read only padding are left out.
#pragma once

#include "base/partition.h"
#include "engine/conv/pass.h"

namespace briskgemm {

// Some outputs along an axis, and the taps that reach the image for them.
struct Stretch {
  Range outputs;
  Range taps;
};

// For PassWeights::tap_sums. It is empty where cutting the pass can't pay.
std::vector<i32> sum_taps(const ConvShape& shape, const PassLayout& layout,
                          const Int8Weights& matrix);

// Whether an axis wastes enough work on padding to repay going through the weights more often.
bool is_worth_cutting(const Pass& pass, int axis, int num_threads);

// The longest stretch from `first` on in which the same taps reach the image.
Stretch stretch_from(const PassAxis& axis, i64 first);

Pass narrowed(const Pass& pass, int axis, const Stretch& stretch);

// Calls run(region) for passes that together make up `pass`, cut along `axis` and those after it.
template <class Run>
void each_region(const Pass& pass, int num_threads, Run run, int axis = kTime) {
  while (axis < kAxes && !is_worth_cutting(pass, axis, num_threads)) ++axis;
  if (axis == kAxes) return run(pass);
  for (i64 first = 0; first < pass.axes[axis].outputs;) {
    const Stretch stretch = stretch_from(pass.axes[axis], first);
    each_region(narrowed(pass, axis, stretch), num_threads, run, axis + 1);
    first = stretch.outputs.end;
  }
}

}  // namespace briskgemm
