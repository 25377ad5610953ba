// The library's output stages chosen at run time, and an oracle for their arithmetic.
#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <type_traits>
#include <vector>

#include "fbgemm/Fbgemm.h"
#include "support/guarded_buffer.h"
#include "support/random.h"
#include "support/trial.h"

namespace briskgemm::test {

using Granularity = fbgemm::QuantizationGranularity;

enum class Stage : u8 {
  kDoNothing,
  kMemCopy,
  kBytes,           // ReQuantizeOutput with int32 bias.
  kBytesFloatBias,  // ReQuantizeOutput with float bias.
  kFloat,           // ReQuantizeForFloat.
};

enum class WeightZeroPoints : u8 { kRandom, kZero, kOnlyTheLast };

struct StageCase {
  Stage kind = Stage::kBytes;
  Granularity granularity = Granularity::OUT_CHANNEL;
  bool relu = false;
  int a_zero_point = 117;
  int c_zero_point = 120;
  WeightZeroPoints b_zero_points = WeightZeroPoints::kRandom;
  bool null_bias = false;
  bool null_row_offsets = false;
  bool null_col_offsets = false;
  // Unless set, multipliers spread the results over the range of a byte.
  std::optional<float> multiplier = {};
  // A user's stage calls the built-in one's `f`, so nothing can be fused.
  bool wrapped = false;
};
std::ostream& operator<<(std::ostream& out, const StageCase& stage);

// One case for each type of stage.
std::vector<StageCase> every_stage();
// One case for each type of output.
std::vector<StageCase> every_output();
// Of a kind from `first` to `last`, and never wrapped.
StageCase random_stage(Random& random, Stage first = Stage::kDoNothing, Stage last = Stage::kFloat);

// The naive sums of a product with G groups of N columns.
struct Sums {
  Sums(i64 row_count, int column_count, int group_count, int group_depth, std::vector<i8> weights);
  // `values` is the group's `depth` activations.
  void add_row(i64 row, int group, const u8* values);

  i64 product(i64 row, int column) const { return products[row * columns + column]; }
  i64 row_sum(i64 row, int column) const { return rows_by_group[row * groups + group_of(column)]; }
  int group_of(int column) const { return column / (columns / groups); }

  i64 rows;
  int columns;  // Over all groups.
  int groups;
  int depth;                  // Of one group.
  std::vector<i8> by_column;  // The weights: columns x depth.
  std::vector<i64> products;
  std::vector<i64> rows_by_group;
};

// A user's stage, made of any function.
template <class Out, class In = i32>
struct UserStage {
  using outType = Out;  // NOLINT(readability-identifier-naming)
  using inpType = In;   // NOLINT(readability-identifier-naming)

  template <fbgemm::inst_set_t>
  int f(Out* out, In* in, const fbgemm::block_type_t& block, int ld_out, int ld_in) const {
    body(out, in, block, ld_out, ld_in);
    return 0;
  }

  std::function<void(Out*, In*, const fbgemm::block_type_t&, int, int)> body;
};

// The arrays that a stage points to, each against a guard page.
class StageData {
 public:
  StageData(const StageCase& stage, const Sums& sums, Guard guard, Random& random);

  // The bits of one result.
  u32 expected(i64 product, i64 row_sum, int column) const;
  OutputMatrix expected_output(const Sums& sums, i64 ld, Guard guard) const;

  // Each calls use(stage) with a stage of the type that `spec` asks for.
  template <class Use>
  void with_bytes_stage(const i32* row_offsets, const Use& use) const;
  template <class Use>
  void with_requantizer(const i32* row_offsets, const Use& use) const;
  template <class Use>
  void with_built_in_stage(const i32* row_offsets, const Use& use) const;
  template <class Use>
  void with_any_stage(const i32* row_offsets, const Use& use) const;

  // Calls the built-in stage's `f`.
  void call_f(void* out, i32* sums, const i32* row_offsets, const fbgemm::block_type_t& block,
              int ld_out, int ld_sums) const;

  // Calls use(constant) with the granularity as a type.
  template <class Use>
  void with_granularity(const Use& use) const;

  template <class Bias>
  const Bias* bias() const {
    if (spec.null_bias) return nullptr;
    if constexpr (std::is_same_v<Bias, float>) {
      return float_bias.data();
    } else {
      return int_bias.data();
    }
  }
  const i32* col_offsets() const { return spec.null_col_offsets ? nullptr : offsets.data(); }
  const float* bias_scales_or_null() const {
    return spec.kind == Stage::kBytesFloatBias ? bias_scales.data() : nullptr;
  }

  static constexpr float kActivationScale = 0.0371F;

  StageCase spec;
  int columns;
  int groups;
  GuardedBuffer<float> multipliers;  // Also the weight scales of kFloat.
  GuardedBuffer<float> bias_scales;
  GuardedBuffer<i32> b_zero_points;
  GuardedBuffer<i32> offsets;
  GuardedBuffer<i32> int_bias;
  GuardedBuffer<float> float_bias;

 private:
  int scale_index(int column) const;
  template <class Use>
  void with_relu_and_granularity(const Use& use) const;

  template <class Out>
  UserStage<Out> wrap(const i32* row_offsets) const {
    return {[this, row_offsets](Out* out, i32* sums, const fbgemm::block_type_t& block, int ld_out,
                                int ld_sums) {
      call_f(out, sums, row_offsets, block, ld_out, ld_sums);
    }};
  }
};

template <class Use>
void StageData::with_granularity(const Use& use) const {
  switch (spec.granularity) {
    case Granularity::TENSOR:
      return use(std::integral_constant<Granularity, Granularity::TENSOR>());
    case Granularity::GROUP:
      return use(std::integral_constant<Granularity, Granularity::GROUP>());
    case Granularity::OUT_CHANNEL:
      return use(std::integral_constant<Granularity, Granularity::OUT_CHANNEL>());
  }
}

template <class Use>
void StageData::with_relu_and_granularity(const Use& use) const {
  with_granularity([&](auto granularity) {
    spec.relu ? use(std::true_type(), granularity) : use(std::false_type(), granularity);
  });
}

template <class Use>
void StageData::with_bytes_stage(const i32* row_offsets, const Use& use) const {
  with_relu_and_granularity([&](auto relu, auto granularity) {
    const auto with_bias = [&]<class Bias>(const Bias* values) {
      fbgemm::DoNothing<> last;
      fbgemm::ReQuantizeOutput<decltype(relu)::value, decltype(granularity)::value, Bias> stage(
          last, multipliers.data(), spec.c_zero_point, spec.a_zero_point, b_zero_points.data(),
          row_offsets, col_offsets(), values, columns, groups, bias_scales_or_null());
      use(stage);
    };
    spec.kind == Stage::kBytes ? with_bias(bias<i32>()) : with_bias(bias<float>());
  });
}

template <class Use>
void StageData::with_requantizer(const i32* row_offsets, const Use& use) const {
  if (spec.kind != Stage::kFloat) return with_bytes_stage(row_offsets, use);
  with_relu_and_granularity([&](auto relu, auto granularity) {
    fbgemm::DoNothing<float, float> last;
    fbgemm::ReQuantizeForFloat<decltype(relu)::value, decltype(granularity)::value> stage(
        last, kActivationScale, multipliers.data(), spec.a_zero_point, b_zero_points.data(),
        row_offsets, col_offsets(), bias<float>(), columns, groups);
    use(stage);
  });
}

template <class Use>
void StageData::with_built_in_stage(const i32* row_offsets, const Use& use) const {
  fbgemm::DoNothing<i32, i32> last;
  if (spec.kind == Stage::kDoNothing) return use(last);
  if (spec.kind != Stage::kMemCopy) return with_requantizer(row_offsets, use);
  fbgemm::memCopy<> copy(last);
  use(copy);
}

template <class Use>
void StageData::with_any_stage(const i32* row_offsets, const Use& use) const {
  if (spec.null_row_offsets) row_offsets = nullptr;
  if (!spec.wrapped) return with_built_in_stage(row_offsets, use);
  if (spec.kind == Stage::kMemCopy) return use(wrap<i32>(row_offsets));
  if (spec.kind == Stage::kFloat) return use(wrap<float>(row_offsets));
  use(wrap<u8>(row_offsets));
}

}  // namespace briskgemm::test
