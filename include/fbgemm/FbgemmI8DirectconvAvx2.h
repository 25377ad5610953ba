#pragma once

#include <cstdint>
#include <vector>

#include "fbgemm/ConvUtils.h"
#include "fbgemm/detail/arguments.h"

namespace fbgemm {
inline namespace brisk {

/// FBGEMM's weights for a path whose column offsets differ from all others'. No convolution takes
/// that path here, so no such object exists. The class lets callers that test for one compile.
class PackedDirectConvMatrix {
 public:
  PackedDirectConvMatrix() = delete;

  const bool& is_first_call() const { return first_call_; }

  template <int kSpatialDim>
  void col_offsets_with_zero_pt_s8acc32_DirectConvT(const conv_param_t<kSpatialDim>& /*conv_p*/,
                                                    std::int32_t* /*B_zero_point*/,
                                                    std::vector<std::int32_t>& /*col_offsets*/,
                                                    int /*ncols_per_quant_group*/) {
    briskgemm::detail::refuse("PackedDirectConvMatrix", "no convolution takes the direct path");
  }

 private:
  bool first_call_ = false;
};

}  // namespace brisk
}  // namespace fbgemm
