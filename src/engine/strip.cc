#include "engine/strip.h"

#include "engine/apply_epilogue.h"

namespace briskgemm {
namespace {

// Only its type of output matters, since the lowered epilogue is made from the caller's.
constexpr Epilogue kBareSums;

}  // namespace

void StripEpilogue::take_care(i64 depth) {
  own_ = *lowered_;
  own_.key = EpilogueKey{.row_terms = lowered_->key.row_terms};
  own_.args.starts = nullptr;
  lowered_ = &own_;

  const bool wants_row_sums = to_->stage != nullptr && to_->stage->wants_row_sums;
  Care& care = care_.emplace();
  care = {.callers = to_,
          .depth = depth,
          .stage = {finish_with_care, &care, wants_row_sums},
          .to = {.epilogue = &kBareSums, .ldc = to_->ldc, .stage = &care.stage}};
  to_ = &care.to;
}

void StripEpilogue::finish_with_care(const void* context, const detail::FinishedBlock& sums) {
  const Care& care = *static_cast<const Care*>(context);
  const Destination& to = *care.callers;
  apply_epilogue(to, sums, care.depth);
  if (to.stage == nullptr) return;
  detail::FinishedBlock results = sums;
  results.results = static_cast<u8*>(to.c) + (sums.first_row * to.ldc + sums.first_column) *
                                                 output_bytes(to.epilogue->output);
  results.ld = static_cast<int>(to.ldc);
  to.stage->run(to.stage->context, results);
}

}  // namespace briskgemm
