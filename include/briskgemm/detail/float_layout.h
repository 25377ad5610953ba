// The default layout of packed float weights.
#pragma once

namespace briskgemm::detail {

/// brow, unless the caller gives another.
inline constexpr int kFloatBlockDepth = 512;
/// bcol, unless the caller gives another.
inline constexpr int kFloatPanelColumns = 32;

}  // namespace briskgemm::detail
