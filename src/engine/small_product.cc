#include "engine/small_product.h"

#include <bit>

#include "engine/strip.h"
#include "kernel/target.h"

namespace briskgemm {
namespace {

// Beyond so many products, the 40 ns that a plan takes are under 1% on Zen 5.
constexpr i64 kMostSmallProducts = 1 << 22;
// Beyond so many, finding remembered launches takes under 5%.
constexpr i64 kMostKeptProducts = 1 << 18;

[[gnu::always_inline]] inline bool is_small(const Product& product) {
  const Weights& b = product.b;
  const BlockLimits& limits = product.limits;
  const i64 rows = product.a.rows;
  const bool is_plain = b.groups == 1 && b.order == Weights::Order::kPanels &&
                        product.to.stage == nullptr && product.gate == nullptr &&
                        product.alpha == 1;
  return is_plain && rows > 0 && rows <= std::min<i64>(kMostSmallRows, limits.rows) &&
         b.depth > 0 && b.depth <= std::min<i64>(b.slab_depth, limits.depth) && b.columns > 0 &&
         b.columns <= std::min<i64>(detail::kDefaultBlockColumns, limits.columns) &&
         rows * b.depth * b.columns <= kMostSmallProducts && reads_in_place(product.a, b.depth);
}

i64 a_element_bytes(const Weights& b) { return traits(b.format.dot).a_element_bytes; }

// A matrix's rows in the same terms.
Patches as_patches(const Weights& b, const i64* rows) {
  return {.image_bytes = 0, .rows = rows, .taps = {&kOnlyTap, 1}, .run_depth = b.depth};
}

DotLadder dots_for(const Weights& b, Target target, i64 runs) {
  if (traits(b.format.dot).float_sums) return DotLadder::only(b.format.dot);
  return backend_of(target).choose_dots(target, b.safe, runs == 1 ? b.depth / kStepDepth : 0);
}

// Some of a product's results. Its columns start on a panel.
struct Part {
  Range rows;
  Range columns;
};

Part all_of(const Product& product) { return {{0, product.a.rows}, {0, product.b.columns}}; }

BlockShape shape_of(const Product& product, const Part& part, const LoweredEpilogue& epilogue,
                    Target target, Dot dot, i64 run_depth, i64 runs) {
  const Weights& b = product.b;
  KernelKey key{.access = b.format,
                .tile = {.starts = epilogue.args.starts != nullptr, .partial = product.beta != 0},
                .epilogue = epilogue.key};
  key.access.target = target;
  key.access.dot = dot;
  if (product.to.residual != nullptr) key.epilogue.residual = Residual::kAdded;
  return {.key = key,
          .rows = part.rows.size(),
          .columns = part.columns.size(),
          .run_depth = run_depth,
          .runs = static_cast<int>(runs),
          .has_margin = runs > 1,
          .has_column_excess = b.column_excess != nullptr,
          .panel_bytes = b.last_panel_bytes,
          .limits = {product.limits.tile_rows, product.limits.tile_columns}};
}

// `a` has all rows of the product. `c_rows` counts from the part's first, and has at least two.
void run_tiling(const Tiling& tiling, const Product& product, const Part& part,
                const LoweredEpilogue& epilogue, const Patches& a, const i64* c_rows) {
  const Weights& b = product.b;
  const Destination& to = product.to;
  const i64 first_panel = part.columns.begin >> std::countr_zero<u32>(panel_columns(b.format));
  i32 row_sums[kMostSmallRows];
  KernelArgs args;
  args.a = static_cast<const u8*>(product.a.data);
  args.a_rows = a.rows + part.rows.begin;
  args.taps = a.taps.data();
  args.taps_end = a.taps.data() + a.taps.size();
  args.run_bytes = a.run_depth * a_element_bytes(b);
  args.b = b.data + first_panel * b.last_panel_bytes;
  args.b_end = b.data + b.group_panels() * b.last_panel_bytes;
  args.panel_bytes = b.last_panel_bytes;
  args.column_excess = b.excess_from(first_panel);
  args.c = static_cast<u8*>(to.c) + part.rows.begin * c_rows[1] +
           part.columns.begin * output_bytes(epilogue.key.output);
  args.c_rows = c_rows;
  args.partial = args.c;
  args.partial_row_bytes = c_rows[1];
  args.partial_scale = product.beta;
  args.epilogue = &epilogue.args;
  args.epilogue_column = part.columns.begin - epilogue.first_column;
  args.row_terms = row_sums;
  args.residual_offset = address_difference(to.residual, to.c);
  if (epilogue.key.row_terms) {
    const Timer timer(&TimeBreakdown::packing);
    simd_ops<ByteOps>(tiling.begin()->key.access.target)
        .sum_rows(args.a, args.a_rows, part.rows.size(), args.taps, args.taps_end, a.run_depth,
                  row_sums);
  }
  run_launches(tiling, args);
}

bool compute(const Product& product, const Part& part, const Patches* patches) {
  const Target target = selected_target();
  const Weights& b = product.b;
  const i64 rows = part.rows.size();
  const i64 a_pitch = product.a.ld * a_element_bytes(b);
  i64 a_rows[kMostSmallRows];
  if (patches == nullptr) fill_rows(a_rows, part.rows.end, a_pitch);
  const Patches a = patches != nullptr ? *patches : as_patches(b, a_rows);
  const i64 runs = std::ssize(a.taps);

  const bool takes_any_dot = rows * b.depth * part.columns.size() <= kMostProductsForAnyDot;
  const Dot dot = dots_for(b, target, runs).choose([&](u8 enough) -> u8 {
    if (takes_any_dot) return 255;
    const auto* const data = static_cast<const u8*>(product.a.data);
    ByteRuns bytes{data, 1, a.image_bytes, 0};
    if (patches == nullptr) bytes = {data + part.rows.begin * a_pitch, rows, b.depth, a_pitch};
    return simd_ops<ByteOps>(target).largest(bytes, enough);
  });
  // Widening A takes a plan, and that of a convolution costs more than it would save here.
  if (dot == Dot::kWiden && !takes_any_dot && patches == nullptr &&
      repays_widening(backend_of(target).costs, rows, part.columns.size()) &&
      !is_left_to_folding(b, target, rows, part.columns.size())) {
    return false;
  }
  const StripEpilogue strip(product.to, {b.format.dot, a.run_depth * runs}, part.columns, b.columns,
                            target);
  if (strip.to().stage != nullptr) return false;
  const LoweredEpilogue& epilogue = strip.lowered();

  i64 c_rows[kMostSmallRows];
  fill_rows(c_rows, std::max<i64>(rows, 2), product.to.ldc * output_bytes(epilogue.key.output));
  const BlockShape shape = shape_of(product, part, epilogue, target, dot, a.run_depth, runs);
  run_tiling(remembered_tiles(shape), product, part, epilogue, a, c_rows);
  return true;
}

// These are functions of their own. Behind all the tests of is_small(), compilers would take them
// for rare, and make them small and not fast. The first is compiled for the usual case alone.
[[gnu::noinline, gnu::flatten]] bool run_whole_matrix(const Product& product) {
  return compute(product, all_of(product), nullptr);
}

[[gnu::noinline, gnu::flatten]] bool run_part(const Product& product, const Part& part,
                                              const Patches* patches) {
  return compute(product, part, patches);
}

}  // namespace

bool run_small_product(const Product& product, const Patches* patches) {
  if (!is_small(product)) return false;
  if (patches == nullptr) return run_whole_matrix(product);
  return run_part(product, all_of(product), patches);
}

bool run_small_share(const Product& product, const Share& share) {
  const Weights& b = product.b;
  if (!is_small(product)) return false;
  const Range columns{b.first_column(share.panels.begin), b.first_column(share.panels.end)};
  return run_part(product, {share.rows, columns}, nullptr);
}

KeptProduct::KeptProduct(Activations::Kind kind, const Weights& b, const Destination& to,
                         i64 run_depth)
    : kind_(kind), target_(selected_target()) {
  const LoweredEpilogue& epilogue = *to.lowered;
  if (epilogue.needs_care || run_depth < kStepDepth) return;
  fill_rows(a_rows_, kMostRows, run_depth * a_element_bytes(b));
  fill_rows(c_rows_, kMostRows, to.ldc * output_bytes(epilogue.key.output));
  const i64 runs = ceil_div(b.depth, round_up(run_depth, kStepDepth));
  const DotLadder dots = dots_for(b, target_, runs);
  const i64 most_products = dots.rungs == 1 ? kMostKeptProducts : kMostProductsForAnyDot;
  for (int rows = 1; rows <= kMostRows; ++rows) {
    const Activations a{.kind = kind, .rows = rows, .columns = b.depth, .ld = b.depth};
    const Product product{a, b, to};
    if (!is_small(product) || i64{rows} * b.depth * b.columns > most_products) break;
    const BlockShape shape =
        shape_of(product, all_of(product), epilogue, target_, dots.last(), run_depth, runs);
    tilings_.push_back(plan_tiles(backend_of(target_), shape));
  }
  tilings_.shrink_to_fit();
}

[[gnu::flatten]] bool KeptProduct::run(const Product& product, const Patches* patches) const {
  const auto index = static_cast<u32>(product.a.rows - 1);
  if (index >= tilings_.size() || product.a.kind != kind_ || product.to.residual != nullptr ||
      product.gate != nullptr || selected_target() != target_) {
    return false;
  }
  run_tiling(tilings_[index], product, all_of(product), *product.to.lowered,
             patches != nullptr ? *patches : as_patches(product.b, a_rows_), c_rows_);
  return true;
}

}  // namespace briskgemm
