// A depthwise layer with a few channels would leave most of each vector idle. Its neighbouring
// pixels lie side by side in both the window and the output, so a piece of a line can be one row,
// whose columns go through the channels again and again.
#pragma once

#include "engine/lower_epilogue.h"
#include "engine/weights.h"
#include "os/scratch.h"

namespace briskgemm {

// The weights and the epilogue of such rows.
class RepeatedColumns {
 public:
  // `b` has one panel, and `epilogue` is for all of its columns.
  RepeatedColumns(const Weights& b, const LoweredEpilogue& epilogue, i64 columns);

  const Weights& b() const { return b_; }
  const LoweredEpilogue& epilogue() const { return epilogue_; }

 private:
  const Scratch storage_;
  Weights b_;
  LoweredEpilogue epilogue_;
};

}  // namespace briskgemm
