// Checks a chain of output stages against a product, and turns it into LoweredStages.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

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
template <class Stage>
inline constexpr bool kIsSparse = std::is_base_of_v<SparseStage, Stage>;

/// Whether the chain writes every element of the output, as our own stages do.
template <class Stage>
constexpr bool fills_output() {
  if constexpr (kIsSparse<Stage>) {
    return fills_output<std::decay_t<decltype(std::declval<const Stage&>().next())>>();
  } else {
    return kIsFused<Stage>;
  }
}

/// For stages that will run outside the kernels, and so would refuse only after some blocks have
/// been written. `a` is null in a convolution.
template <class Stage>
void check_unfused([[maybe_unused]] const Stage& stage, [[maybe_unused]] const Activations* a,
                   [[maybe_unused]] UsedZeroPoint used, [[maybe_unused]] int columns) {
  if constexpr (kIsRequantizer<Stage>) {
    check_zero_point("an output stage", stage.epilogue(), used);
    check_stage_values(stage.epilogue(), columns);
  } else if constexpr (kIsSparse<Stage>) {
    stage.check_source(*a);
    check_unfused(stage.next(), a, used, columns);
  }
}

/// Lives for one call, as the context of the LoweredStages that it gives.
template <class Stage, class Out>
struct StageCall {
  const Stage& stage;
  Out* c;
  std::int32_t* c_buffer;
  std::uint32_t ldc;

  LoweredStages lower() const {
    if constexpr (kIsDoNothing<Stage>) {
      static_assert(std::is_same_v<typename Stage::inpType, std::int32_t>,
                    "a first stage takes int32_t");
      return {Epilogue{}, c_buffer, ldc, c_buffer, 4, nullptr, nullptr, false};
    } else if constexpr (kIsFused<Stage>) {
      static_assert(std::is_same_v<typename Stage::outType, Out>, "C has the stage's outType");
      using Next = std::remove_cv_t<std::remove_reference_t<decltype(stage.next())>>;
      const auto rest = kIsDoNothing<Next> ? nullptr : &run_next;
      return {fused_epilogue(), c, ldc, c, sizeof(Out), rest, this, false};
    } else {
      // An int32 output that is also C_buffer gets the sums, for stages that work in place.
      const bool in_place = kLeavesSumsInPlace<Stage> || (std::is_same_v<Out, std::int32_t> &&
                                                          static_cast<void*>(c) == c_buffer);
      if (in_place) return {Epilogue{}, c_buffer, ldc, c_buffer, 4, &run_first, this, true};
      constexpr int kElementBytes = fills_output<Stage>() ? sizeof(Out) : 0;
      return {Epilogue{}, nullptr, ldc, c, kElementBytes, &run_first, this, true};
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
                                                    static_cast<int>(call.ldc), ld_sums);
  }

  static void run_next(const void* context, void* /*results*/, const fbgemm::block_type_t& block,
                       int /*ld_results*/) {
    const auto& call = *static_cast<const StageCall*>(context);
    const auto ldc = static_cast<int>(call.ldc);
    call.stage.next().template f<fbgemm::inst_set_t::avx2>(call.c, call.c, block, ldc, ldc);
  }
};

}  // namespace briskgemm::detail
