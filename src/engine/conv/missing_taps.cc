#include "engine/conv/missing_taps.h"

#include <algorithm>
#include <cstring>

namespace briskgemm {
namespace {

// The weights of each output channel that the pass leaves out.
u32 missing_depth(const Convolution& conv, const Pass& pass) {
  const PassLayout& layout = pass.layout;
  return conv.shape.depth() - layout.rows() * layout.columns() * layout.channels;
}

// starts[j] += factor * terms[j], wrapping. `terms` are int32, and may be unaligned.
void add_multiple(u32* starts, i64 count, u32 factor, const void* terms) {
  for (i64 j = 0; j < count; ++j) {
    u32 term = 0;
    std::memcpy(&term, static_cast<const u8*>(terms) + j * sizeof term, sizeof term);
    starts[j] += factor * term;
  }
}

}  // namespace

bool misses_products(const Convolution& conv, const Pass& pass) {
  return conv.padding != 0 && missing_depth(conv, pass) != 0;
}

LoweredEpilogue with_missing_products(const Convolution& conv, const Pass& pass, Range columns,
                                      const LoweredEpilogue& lowered, u32* starts) {
  const i64 skipped = columns.begin - lowered.first_column;
  const i64 count = columns.size();
  LoweredEpilogue own = lowered;
  own.first_column = columns.begin;
  EpilogueArgs& args = own.args;
  if (own.key.row_terms) args.factors += skipped;
  if (own.key.scales) args.scales += skipped;
  if (own.key.bias != Bias::kNone) args.biases += skipped;
  if (own.key.bias == Bias::kScaled) args.bias_scales += skipped;

  if (args.starts != nullptr) {
    std::copy_n(static_cast<const u32*>(args.starts) + skipped, count, starts);
  } else {
    std::fill_n(starts, count, 0);
  }
  args.starts = starts;
  if (conv.shape.transposed) {
    add_multiple(starts, count, conv.padding, pass.weights->missing_sums + columns.begin * 4);
  }
  for (int tap = 0; tap < pass.stored_tap_count(); ++tap) {
    if (pass.has_tap(tap)) continue;
    add_multiple(starts, count, conv.padding,
                 &pass.weights->tap_sums[i64{tap} * conv.shape.out_channels + columns.begin]);
  }
  // The padding counts in the row sums too.
  if (own.key.row_terms) {
    add_multiple(starts, count, -(conv.padding * missing_depth(conv, pass)), args.factors);
  }
  return own;
}

}  // namespace briskgemm
