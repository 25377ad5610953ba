#include "support/stage_data.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace briskgemm::test {
namespace {

constexpr std::array kGranularities = {Granularity::TENSOR, Granularity::GROUP,
                                       Granularity::OUT_CHANNEL};

// Where the tests spend their time; sanitizers have nothing to find here.
__attribute__((noinline, no_sanitize("address", "thread", "undefined"))) i64 dot(const u8* a,
                                                                                 const i8* b,
                                                                                 int n) {
  i64 sum = 0;
  for (int i = 0; i < n; ++i) sum += i64{a[i]} * b[i];
  return sum;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const StageCase& stage) {
  constexpr std::array kKinds = {"DoNothing", "memCopy", "bytes", "bytes with float bias", "float"};
  constexpr std::array kUnits = {"tensor", "group", "channel"};
  constexpr std::array kZeroPoints = {"random", "zero", "zero but for the last"};
  out << (stage.wrapped ? "wrapped " : "") << kKinds.at(std::to_underlying(stage.kind));
  if (stage.kind < Stage::kBytes) return out;
  if (stage.multiplier) out << " times " << *stage.multiplier;
  return out << " per " << kUnits.at(static_cast<int>(stage.granularity))
             << (stage.relu ? ", ReLU" : "") << ", zero points A " << stage.a_zero_point << " C "
             << stage.c_zero_point << " B " << kZeroPoints.at(static_cast<int>(stage.b_zero_points))
             << (stage.null_bias ? ", null bias" : "")
             << (stage.null_row_offsets ? ", null row offsets" : "")
             << (stage.null_col_offsets ? ", null column offsets" : "");
}

std::vector<StageCase> every_stage() {
  std::vector<StageCase> stages = {{.kind = Stage::kDoNothing}, {.kind = Stage::kMemCopy}};
  for (const Stage kind : {Stage::kBytes, Stage::kBytesFloatBias, Stage::kFloat}) {
    for (const Granularity granularity : kGranularities) {
      for (const bool relu : {false, true}) stages.push_back({kind, granularity, relu});
    }
  }
  return stages;
}

std::vector<StageCase> every_output() {
  return {{.kind = Stage::kMemCopy}, {.kind = Stage::kBytes}, {.kind = Stage::kFloat}};
}

StageCase random_stage(Random& random, Stage first, Stage last) {
  using enum WeightZeroPoints;
  StageCase stage = {
      .kind = static_cast<Stage>(random.between(static_cast<int>(first), static_cast<int>(last))),
      .granularity = kGranularities.at(random.between(0, 2)),
      .relu = random.one_in(2),
      .a_zero_point = random.pick({0, 255, random.between(1, 254), random.between(100, 150)}),
      .c_zero_point = random.pick({0, 255, random.between(1, 254), random.between(100, 150)}),
      .b_zero_points = random.pick({kRandom, kRandom, kZero, kZero, kOnlyTheLast}),
      .null_bias = random.one_in(4)};
  stage.null_col_offsets = stage.a_zero_point == 0 && random.one_in(2);
  return stage;
}

Sums::Sums(i64 row_count, int column_count, int group_count, int group_depth,
           std::vector<i8> weights)
    : rows(row_count),
      columns(column_count),
      groups(group_count),
      depth(group_depth),
      by_column(std::move(weights)),
      products(rows * columns),
      rows_by_group(rows * groups) {}

void Sums::add_row(i64 row, int group, const u8* values) {
  rows_by_group[row * groups + group] = std::accumulate(values, values + depth, i64{0});
  const int width = columns / groups;
  for (int j = group * width; j < (group + 1) * width; ++j) {
    products[row * columns + j] = dot(values, by_column.data() + i64{j} * depth, depth);
  }
}

StageData::StageData(const StageCase& stage, const Sums& sums, Guard guard, Random& random)
    : spec(stage), columns(sums.columns), groups(sums.groups) {
  if (spec.kind < Stage::kBytes) return;
  const int scales = spec.granularity == Granularity::TENSOR  ? 1
                     : spec.granularity == Granularity::GROUP ? groups
                                                              : columns;
  const float spread = 6000 * std::sqrt(static_cast<float>(sums.depth + 1));  // Of a typical sum.
  multipliers = GuardedBuffer(random.values(scales, 30 / spread, 90 / spread), guard);
  if (spec.multiplier) multipliers.fill(*spec.multiplier);

  b_zero_points = GuardedBuffer<i32>(scales, guard);
  for (int q = 0; q < scales; ++q) {
    if (spec.b_zero_points == WeightZeroPoints::kRandom) {
      b_zero_points[q] = random.one_in(8) ? random.between(-128, 127) : random.between(-9, 9);
    } else if (spec.b_zero_points == WeightZeroPoints::kOnlyTheLast && q == scales - 1) {
      b_zero_points[q] = -7;
    }
  }
  offsets = GuardedBuffer<i32>(columns, guard);
  for (int j = 0; j < columns; ++j) {
    const i8* weights = sums.by_column.data() + i64{j} * sums.depth;
    offsets[j] =
        std::accumulate(weights, weights + sums.depth, -sums.depth * b_zero_points[scale_index(j)]);
  }
  if (spec.kind == Stage::kBytes) {
    const auto most = static_cast<i32>(spread);
    int_bias = GuardedBuffer(random.values(columns, -most, most), guard);
  } else if (spec.kind == Stage::kBytesFloatBias) {
    bias_scales = GuardedBuffer(random.values(scales, 1 / spread, 3 / spread), guard);
    float_bias = GuardedBuffer(random.values(columns, -2.0F, 2.0F), guard);
  } else {
    float_bias = GuardedBuffer(random.values(columns, -2.0F, 2.0F), guard);
  }
}

int StageData::scale_index(int column) const {
  if (spec.granularity == Granularity::TENSOR) return 0;
  return spec.granularity == Granularity::GROUP ? column / (columns / groups) : column;
}

u32 StageData::expected(i64 product, i64 row_sum, int column) const {
  if (spec.kind < Stage::kBytes) return static_cast<u32>(product);
  const int q = scale_index(column);
  i64 sum = product;
  if (!spec.null_col_offsets) sum -= i64{spec.a_zero_point} * offsets[column];
  sum -= row_sum * b_zero_points[q];
  if (spec.kind == Stage::kBytes && !spec.null_bias) sum += int_bias[column];
  auto y = static_cast<float>(sum);

  if (spec.kind == Stage::kFloat) {
    const float scale = kActivationScale * multipliers[q];
    y = spec.null_bias ? y * scale : std::fma(y, scale, float_bias[column]);
    return std::bit_cast<u32>(spec.relu ? std::max(y, 0.0F) : y);
  }
  if (spec.kind == Stage::kBytesFloatBias && !spec.null_bias) {
    y = spec.granularity == Granularity::OUT_CHANNEL
            ? y + float_bias[column] / bias_scales[q]
            : std::fma(float_bias[column], 1 / bias_scales[q], y);
  }
  const double rounded = double{std::nearbyint(y * multipliers[q])} + spec.c_zero_point;
  return static_cast<u32>(std::clamp<double>(rounded, spec.relu ? spec.c_zero_point : 0, 255));
}

OutputMatrix StageData::expected_output(const Sums& sums, i64 ld, Guard guard) const {
  const Element element = spec.kind < Stage::kBytes    ? Element::kInt32
                          : spec.kind == Stage::kFloat ? Element::kFloat
                                                       : Element::kByte;
  OutputMatrix output(element, sums.rows, columns, ld, guard);
  for (i64 i = 0; i < sums.rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      const u32 bits = expected(sums.product(i, j), sums.row_sum(i, j), j);
      output.expect(i, j, bits, bits ^ 0x55555555U);
    }
  }
  return output;
}

void StageData::call_f(void* out, i32* sums, const i32* row_offsets,
                       const fbgemm::block_type_t& block, int ld_out, int ld_sums) const {
  with_built_in_stage(row_offsets, [&]<class Built>(const Built& stage) {
    stage.template f<fbgemm::inst_set_t::avx2>(static_cast<typename Built::outType*>(out), sums,
                                               block, ld_out, ld_sums);
  });
}

}  // namespace briskgemm::test
