// A strip is some columns of a share, few enough that their epilogue is lowered at once.
#pragma once

#include <optional>

#include "briskgemm/detail/activations.h"
#include "engine/lower_epilogue.h"
#include "os/scratch.h"

namespace briskgemm {

using detail::Destination;

// The epilogue of one strip, and where its kernels write. That is the caller's Destination, unless
// the columns need care: then kernels leave bare sums in scratch, and a stage finishes them.
class StripEpilogue {
 public:
  // Checks the epilogue's values for `all_columns`, unless lowering will see them all anyway.
  StripEpilogue(const Destination& to, const SumKind& sums, Range columns, i64 all_columns,
                Target target)
      : to_(&to), lowered_(to.lowered) {
    if (lowered_ == nullptr) {
      const i64 bytes = lowering_bytes(sums, columns.size());
      u8* const storage = bytes > 0 ? storage_.emplace(bytes).get() : nullptr;
      lower_epilogue(*to.epilogue, sums, columns, target, storage, own_);
      lowered_ = &own_;
      const bool as_int32 = own_.key.output == Output::kInt32;
      if (columns.size() < all_columns || own_.needs_care || as_int32) {
        check_columns(*to.epilogue, sums.depth, all_columns, target);
      }
    }
    if (lowered_->needs_care) [[unlikely]] {
      take_care(sums.depth);
    }
  }

  const Destination& to() const { return *to_; }
  const LoweredEpilogue& lowered() const { return *lowered_; }

 private:
  struct Care {
    const Destination* callers;
    i64 depth;
    detail::Stage stage;
    Destination to;
  };

  void take_care(i64 depth);
  static void finish_with_care(const void* context, const detail::FinishedBlock& sums);

  std::optional<Scratch> storage_;
  const Destination* to_;
  const LoweredEpilogue* lowered_;
  LoweredEpilogue own_;  // Left uninitialized: a small call has no time to clear it.
  std::optional<Care> care_;
};

// The most panels in a strip.
inline i64 strip_panels(const Destination& to, int panel_columns) {
  // A layer has lowered all its columns, so A need be brought in only once.
  if (to.lowered != nullptr) return i64{1} << 31;
  return panel_columns == kPanelColumns ? detail::kDefaultBlockColumns / kPanelColumns
                                        : detail::kDefaultBlockColumns / (2 * kPanelColumns);
}

}  // namespace briskgemm
