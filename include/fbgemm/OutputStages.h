// What becomes of the int32 sums of fbgemmPacked.
//
// A stage is any class with `outType`, `inpType` and
//
//     template <inst_set_t> int f(outType* out, inpType* inp, const block_type_t& block,
//                                 int ld_out, int ld_in) const;
//
// `out` is the origin of the whole output and `inp` that of the block, except that the stage behind
// memCopy or a requantizer gets `out` for both. Each element is passed once, fully summed, in a
// block that lies within one group. The stages here are fused into the kernel when they come first;
// they hold pointers and a reference, and read their arrays when they run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "fbgemm/Utils.h"
#include "fbgemm/detail/arguments.h"
#include "fbgemm/detail/stages.h"

namespace briskgemm::detail {

template <class Stage, class = void>
inline constexpr bool kHasCheck = false;
template <class Stage>
inline constexpr bool kHasCheck<
    Stage, std::void_t<decltype(std::declval<const Stage&>().check_product(0, 0, 0, 0))>> = true;

/// Lets a stage refuse a product before anything is written. `columns` is over all groups, `depth`
/// that of one.
template <class Stage>
void check_stage([[maybe_unused]] const Stage& stage, [[maybe_unused]] int rows,
                 [[maybe_unused]] int columns, [[maybe_unused]] int depth,
                 [[maybe_unused]] int groups) {
  if constexpr (kHasCheck<Stage>) stage.check_product(rows, columns, depth, groups);
}

/// The zero-point corrections that both requantizers start with.
class Requantizer {
 public:
  std::int32_t getAZeroPoint() const { return a_zero_point_; }
  const std::int32_t* getBZeroPoint() const { return b_zero_points_; }
  const std::int32_t* getRowOffsets() const { return row_offsets_; }
  const std::int32_t* getColOffsets() const { return column_offsets_; }
  std::uint32_t getNCols() const { return columns_; }
  void setRowOffsets(const std::int32_t* row_offsets) { row_offsets_ = row_offsets; }

  /// An int32 epilogue that only subtracts row sum * B zero point.
  Epilogue zero_point_term() const {
    Epilogue epilogue;
    if (granularity_ == fbgemm::QuantizationGranularity::OUT_CHANNEL) {
      epilogue.granularity = Granularity::kColumn;
    } else if (has_groups() && groups_ > 0) {
      epilogue.granularity = Granularity::kGroup;
      epilogue.columns_per_group = static_cast<int>(columns_) / groups_;
    }
    epilogue.b_zero_points = b_zero_points_;
    return epilogue;
  }

 protected:
  Requantizer(fbgemm::QuantizationGranularity granularity, std::int32_t a_zero_point,
              const std::int32_t* b_zero_points, const std::int32_t* row_offsets,
              const std::int32_t* column_offsets, std::uint32_t columns, int groups)
      : granularity_(granularity),
        a_zero_point_(a_zero_point),
        b_zero_points_(b_zero_points),
        row_offsets_(row_offsets),
        column_offsets_(column_offsets),
        columns_(columns),
        groups_(groups) {}

  Epilogue corrections() const {
    Epilogue epilogue = zero_point_term();
    epilogue.a_zero_point = a_zero_point_;
    epilogue.column_offsets = column_offsets_;
    return epilogue;
  }

  void check_corrections(const char* where, int columns) const {
    if (a_zero_point_ != 0 && column_offsets_ == nullptr) {
      refuse(where, "col_offsets is null, but Aq_zero_point is not 0");
    }
    if (row_offsets_ != nullptr && b_zero_points_ == nullptr) {
      refuse(where, "Bq_zero_point is null");
    }
    if (has_groups() || groups_ < 1) {
      check_stage_groups(where, static_cast<int>(columns_), groups_, columns);
    }
  }

  void check_weights(const char* where, int columns, int groups) const {
    if (!has_groups() || columns == 0) return;
    check_same_groups(where, static_cast<int>(columns_), groups_, columns, groups);
  }

  /// Runs `stage`, which derives from this class, on a block of sums, and then its next stage.
  template <fbgemm::inst_set_t instSet, class Stage, class Out>
  int apply(const Stage& stage, Out* out, const std::int32_t* inp,
            const fbgemm::block_type_t& block, int ld_out, int ld_in) const {
    stage.check_own(block.col_start + block.col_size);
    requantize_block(Stage::kName, stage.epilogue(), row_offsets_, inp, ld_in, block, out, ld_out);
    return stage.next().template f<instSet>(out, out, block, ld_out, ld_out);
  }

 private:
  bool has_groups() const { return granularity_ == fbgemm::QuantizationGranularity::GROUP; }

  fbgemm::QuantizationGranularity granularity_;
  std::int32_t a_zero_point_;
  const std::int32_t* b_zero_points_;
  const std::int32_t* row_offsets_;
  const std::int32_t* column_offsets_;
  std::uint32_t columns_;
  int groups_;
};

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

/// Ends a chain of stages. Alone, with int32 input, it leaves the raw sums in `C_buffer`.
template <typename outT = std::uint8_t, typename inT = std::uint8_t>
class DoNothing {
 public:
  using outType = outT;
  using inpType = inT;

  DoNothing() {}  // NOLINT(modernize-use-equals-default): so `const DoNothing<> end;` compiles.

  template <inst_set_t instSet>
  int f(outT* /*out*/, inT* /*inp*/, const block_type_t& /*block*/, int /*ld_out*/,
        int /*ld_in*/) const {
    return 0;
  }
};

/// Copies the block to the output, unless it is there already.
template <typename outT = std::int32_t, typename inT = std::int32_t,
          typename nextOPType = DoNothing<outT, outT>>
class memCopy {
 public:
  using outType = outT;
  using inpType = inT;

  explicit memCopy(nextOPType& nextop) : nextop_(nextop) {}

  template <inst_set_t instSet>
  int f(outT* out, inT* inp, const block_type_t& block, int ld_out, int ld_in) const {
    // As a next stage it gets the output's origin twice.
    const bool in_place = static_cast<const void*>(out) == inp && ld_out == ld_in;
    if (!in_place) {
      for (std::int64_t i = 0; i < block.row_size; ++i) {
        outT* to = out + (block.row_start + i) * ld_out + block.col_start;
        const inT* from = inp + i * ld_in;
        if (static_cast<const void*>(to) != from) std::copy_n(from, block.col_size, to);
      }
    }
    return nextop_.template f<instSet>(out, out, block, ld_out, ld_out);
  }

  void check_product(int rows, int columns, int depth, int groups) const {
    briskgemm::detail::check_stage(nextop_, rows, columns, depth, groups);
  }
  nextOPType& next() const { return nextop_; }

 private:
  nextOPType& nextop_;
};

/// Requantizes to bytes; docs/arithmetic.md has the formula.
///
/// `C_multiplier`, `Bq_zero_point` and `act_times_w_scale` have one entry for the tensor, each
/// group or each column, as Q_GRAN says. `col_offsets` and `bias` have one for each of the `nCol`
/// columns of all groups. These may be null: `bias`; `col_offsets` if `Aq_zero_point` is 0;
/// `act_times_w_scale` unless the bias is float; and `row_offsets`, since a product adds up the
/// rows itself. They are read only when you call `f` on sums of your own.
template <bool FUSE_RELU, QuantizationGranularity Q_GRAN = QuantizationGranularity::TENSOR,
          typename BIAS_TYPE = std::int32_t, typename outT = std::uint8_t,
          typename inT = std::int32_t, typename nextOPType = DoNothing<outT, outT>>
class ReQuantizeOutput : public briskgemm::detail::Requantizer {
  static_assert(std::is_same_v<outT, std::uint8_t> && std::is_same_v<inT, std::int32_t>,
                "ReQuantizeOutput turns int32_t into uint8_t");
  static_assert(std::is_same_v<BIAS_TYPE, std::int32_t> || std::is_same_v<BIAS_TYPE, float>,
                "a bias is int32_t or float");

 public:
  static constexpr int RELU_FUSED = FUSE_RELU;
  static constexpr QuantizationGranularity QGRANType = Q_GRAN;
  static constexpr const char* kName = "ReQuantizeOutput";
  using BIAS_T = BIAS_TYPE;
  using outType = outT;
  using inpType = inT;

  ReQuantizeOutput(nextOPType& nextop, const float* C_multiplier, std::int32_t C_zero_point,
                   std::int32_t Aq_zero_point, const std::int32_t* Bq_zero_point,
                   const std::int32_t* row_offsets, const std::int32_t* col_offsets,
                   const BIAS_T* bias, std::uint32_t nCol, int groups = 1,
                   const float* act_times_w_scale = nullptr)
      : Requantizer(Q_GRAN, Aq_zero_point, Bq_zero_point, row_offsets, col_offsets, nCol, groups),
        nextop_(nextop),
        multipliers_(C_multiplier),
        c_zero_point_(C_zero_point),
        bias_(bias),
        bias_scales_(act_times_w_scale) {}

  template <inst_set_t instSet>
  int f(outT* out, const inT* inp, const block_type_t& block, int ld_out, int ld_in) const {
    return apply<instSet>(*this, out, inp, block, ld_out, ld_in);
  }

  const float* getCMultiplier() const { return multipliers_; }
  std::int32_t getCZeroPoint() const { return c_zero_point_; }
  const BIAS_T* getBias() const { return bias_; }
  const float* getActWScale() const { return bias_scales_; }

  void check_product(int rows, int columns, int depth, int groups) const {
    check_own(columns);
    check_weights(kName, columns, groups);
    briskgemm::detail::check_stage(nextop_, rows, columns, depth, groups);
  }

  void check_own(int columns) const {
    if (columns <= 0) return;
    check_corrections(kName, columns);
    if (multipliers_ == nullptr) briskgemm::detail::refuse(kName, "C_multiplier is null");
    if (std::is_same_v<BIAS_T, float> && bias_ != nullptr && bias_scales_ == nullptr) {
      briskgemm::detail::refuse(kName, "act_times_w_scale is null, but the bias is float");
    }
  }

  nextOPType& next() const { return nextop_; }

  briskgemm::detail::Epilogue epilogue() const {
    briskgemm::detail::Epilogue lowered = corrections();
    lowered.output = briskgemm::detail::Output::kUint8;
    lowered.scales = multipliers_;
    if constexpr (std::is_same_v<BIAS_T, float>) {
      lowered.float_bias = bias_;
      lowered.bias_scales = bias_scales_;
    } else {
      lowered.int_bias = bias_;
    }
    lowered.c_zero_point = c_zero_point_;
    if (FUSE_RELU) lowered.min = static_cast<float>(c_zero_point_);
    return lowered;
  }

 private:
  nextOPType& nextop_;
  const float* multipliers_;
  std::int32_t c_zero_point_;
  const BIAS_T* bias_;
  const float* bias_scales_;
};

/// Dequantizes to floats: fma(x, Aq_scale * Bq_scale[q], bias[j]). The arrays are as in
/// ReQuantizeOutput. The output may also be passed as `C_buffer`.
template <bool FUSE_RELU, QuantizationGranularity Q_GRAN = QuantizationGranularity::TENSOR,
          typename outT = float, typename inT = std::int32_t,
          typename nextOPType = DoNothing<outT, outT>>
class ReQuantizeForFloat : public briskgemm::detail::Requantizer {
  static_assert(std::is_same_v<outT, float> && std::is_same_v<inT, std::int32_t>,
                "ReQuantizeForFloat turns int32_t into float");

 public:
  static constexpr const char* kName = "ReQuantizeForFloat";
  using outType = outT;
  using inpType = inT;

  ReQuantizeForFloat(nextOPType& nextop, float Aq_scale, const float* Bq_scale,
                     std::int32_t Aq_zero_point, const std::int32_t* Bq_zero_point,
                     const std::int32_t* row_offsets, const std::int32_t* col_offsets,
                     const float* bias, std::uint32_t nCol, int groups = 1)
      : Requantizer(Q_GRAN, Aq_zero_point, Bq_zero_point, row_offsets, col_offsets, nCol, groups),
        nextop_(nextop),
        a_scale_(Aq_scale),
        b_scales_(Bq_scale),
        bias_(bias) {}

  template <inst_set_t instSet>
  int f(outT* out, const inT* inp, const block_type_t& block, int ld_out, int ld_in) const {
    return apply<instSet>(*this, out, inp, block, ld_out, ld_in);
  }

  void check_product(int rows, int columns, int depth, int groups) const {
    check_own(columns);
    check_weights(kName, columns, groups);
    briskgemm::detail::check_stage(nextop_, rows, columns, depth, groups);
  }

  void check_own(int columns) const {
    if (columns <= 0) return;
    check_corrections(kName, columns);
    if (b_scales_ == nullptr) briskgemm::detail::refuse(kName, "Bq_scale is null");
  }

  nextOPType& next() const { return nextop_; }

  briskgemm::detail::Epilogue epilogue() const {
    briskgemm::detail::Epilogue lowered = corrections();
    lowered.output = briskgemm::detail::Output::kFloat;
    lowered.a_scale = a_scale_;
    lowered.scales = b_scales_;
    lowered.float_bias = bias_;
    if (FUSE_RELU) lowered.min = 0;
    return lowered;
  }

 private:
  nextOPType& nextop_;
  float a_scale_;
  const float* b_scales_;
  const float* bias_;
};

}  // namespace brisk
}  // namespace fbgemm
