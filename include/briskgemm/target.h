// Which kernels run. Every target gives the same bits; only the speed differs.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace briskgemm {

/// An instruction set that we have kernels for. `Ymm` means AVX-512's 32 registers at 256 bits.
enum class Target : std::uint8_t {
  kPortable,
  kAvx2,
  kAvxVnni,
  kAvx512Ymm,
  kAvx512,
  kAvx512VnniYmm,
  kAvx512Vnni,
  kNeon,      ///< Any AArch64 CPU.
  kNeonDot,   ///< With the dot-product extension, as Neoverse N1 has it.
  kNeonI8mm,  ///< With i8mm too, as Neoverse V1, V2 and N2 have it.
};

/// Every target. Those of each architecture go from the least preferred to the most.
inline constexpr std::array<Target, 10> kAllTargets = {
    Target::kPortable, Target::kAvx2,          Target::kAvxVnni,    Target::kAvx512Ymm,
    Target::kAvx512,   Target::kAvx512VnniYmm, Target::kAvx512Vnni, Target::kNeon,
    Target::kNeonDot,  Target::kNeonI8mm};

/// The value of FBGEMM_ENABLE_INSTRUCTIONS that selects `target`, such as "AVX512_E1".
const char* target_name(Target target);

/// Whether this CPU and operating system can run `target`.
bool cpu_supports(Target target);

/// Makes later calls on all threads use `target`, whatever the environment says; `std::nullopt`
/// cancels that. A target that the CPU lacks is ignored.
void force_target(std::optional<Target> target);

struct ActivePath {
  Target target;
  const char* reason;  ///< A phrase for a log, such as "the host refuses executable memory".
};

/// The target that the next call will run on, and why.
ActivePath active_path();

}  // namespace briskgemm
