// Lays an Epilogue's per-column arrays out for the kernels.
#pragma once

#include "kernel/contract.h"

namespace briskgemm {

using detail::Epilogue;

struct ColumnFacts {
  bool any_factor = false;    // Some weight zero point is not 0.
  bool may_overflow = false;  // Some scaled sum might not fit an int32.
};

struct ColumnOps {
  // Fills the panels of `count` columns from `first` on.
  ColumnFacts (*prepare)(const Epilogue& epilogue, i64 first, i64 count, ColumnPanel* to);

  static const ColumnOps kBaseline, kAvx2, kAvx512;
};

[[gnu::always_inline]] inline Bias bias_of(const Epilogue& epilogue) {
  if (output_bytes(epilogue.output) != 1 || epilogue.float_bias == nullptr) return Bias::kNone;
  const bool divided = epilogue.bias_scales == nullptr ||
                       epilogue.granularity == fbgemm::QuantizationGranularity::OUT_CHANNEL;
  return divided ? Bias::kAdded : Bias::kScaled;
}

}  // namespace briskgemm
