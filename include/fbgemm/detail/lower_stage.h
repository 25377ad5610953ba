// Turns a chain of output stages into a Destination.
#pragma once

#include <cstdint>
#include <type_traits>

#include "fbgemm/OutputStages.h"
#include "fbgemm/SparseStages.h"

namespace briskgemm::detail {

// These match exact types, so that a user's subclass keeps its own `f`.
template <class Stage>
inline constexpr bool kIsDoNothing = false;
template <class Out, class In>
inline constexpr bool kIsDoNothing<fbgemm::DoNothing<Out, In>> = true;

/// A chain that never writes `out`, so that its results are in C_buffer.
template <class Stage>
inline constexpr bool kLeavesSumsInPlace = kIsDoNothing<Stage>;
template <class Out, class Next>
inline constexpr bool kLeavesSumsInPlace<fbgemm::DoSpmdmOnInpBuffer<Out, std::int32_t, Next>> =
    kLeavesSumsInPlace<Next>;
template <class Out, class Next>
inline constexpr bool kLeavesSumsInPlace<fbgemm::DoSConvOnInpBuffer<Out, std::int32_t, Next>> =
    kLeavesSumsInPlace<Next>;

template <class Stage>
inline constexpr bool kIsFused = false;
template <class Next>
inline constexpr bool kIsFused<fbgemm::memCopy<std::int32_t, std::int32_t, Next>> = true;
template <bool kRelu, fbgemm::QuantizationGranularity kScope, class Bias, class Next>
inline constexpr bool
    kIsFused<fbgemm::ReQuantizeOutput<kRelu, kScope, Bias, std::uint8_t, std::int32_t, Next>> =
        true;
template <bool kRelu, fbgemm::QuantizationGranularity kScope, class Next>
inline constexpr bool
    kIsFused<fbgemm::ReQuantizeForFloat<kRelu, kScope, float, std::int32_t, Next>> = true;

template <class Stage>
inline constexpr bool kIsRequantizer = std::is_base_of_v<Requantizer, Stage>;

/// Lives for one call, as the context of the Destination that it gives.
template <class Stage, class Out>
struct StageCall {
  const Stage& stage;
  Out* c;
  std::int32_t* c_buffer;
  int ldc;

  /// With a null output it has neither `c` nor `then`, which the engine refuses.
  Destination destination() const {
    if constexpr (kIsDoNothing<Stage>) {
      static_assert(std::is_same_v<typename Stage::inpType, std::int32_t>,
                    "a first stage takes int32_t");
      return {Epilogue{}, c_buffer, ldc, nullptr, nullptr};
    } else if constexpr (kIsFused<Stage>) {
      static_assert(std::is_same_v<typename Stage::outType, Out>, "C has the stage's outType");
      using Next = std::remove_cv_t<std::remove_reference_t<decltype(stage.next())>>;
      return {fused_epilogue(), c, ldc, kIsDoNothing<Next> || c == nullptr ? nullptr : &run_next,
              this};
    } else {
      // An int32 output that is also C_buffer gets the sums, for stages that work in place.
      const bool in_place = kLeavesSumsInPlace<Stage> || (std::is_same_v<Out, std::int32_t> &&
                                                          static_cast<void*>(c) == c_buffer);
      const bool has_output = (in_place ? static_cast<void*>(c_buffer) : c) != nullptr;
      return {Epilogue{}, in_place ? c_buffer : nullptr, ldc, has_output ? &run_first : nullptr,
              this};
    }
  }

 private:
  Epilogue fused_epilogue() const {
    if constexpr (kIsRequantizer<Stage>) {
      return stage.epilogue();
    } else {
      return {};
    }
  }

  static void run_first(const void* context, void* sums, const fbgemm::block_type_t& block,
                        int ld_sums) {
    const auto& call = *static_cast<const StageCall*>(context);
    call.stage.template f<fbgemm::inst_set_t::avx2>(call.c, static_cast<std::int32_t*>(sums), block,
                                                    call.ldc, ld_sums);
  }

  static void run_next(const void* context, void* /*results*/, const fbgemm::block_type_t& block,
                       int /*ld_results*/) {
    const auto& call = *static_cast<const StageCall*>(context);
    call.stage.next().template f<fbgemm::inst_set_t::avx2>(call.c, call.c, block, call.ldc,
                                                           call.ldc);
  }
};

}  // namespace briskgemm::detail
