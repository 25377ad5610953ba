#include "engine/product.h"

#include <algorithm>

#include "engine/matrix_rows.h"
#include "engine/sharing.h"
#include "engine/small_product.h"
#include "engine/strip.h"
#include "kernel/target.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

using Kind = Activations::Kind;

template <class Run>
void each_row_block(const Product& product, const ProductPlan& plan, Range rows, i64 group,
                    i64 c_pitch, u8* scratch, Run run) {
  const MatrixRows source(product, plan, c_pitch, scratch);
  for (i64 row = rows.begin; row < rows.end; row += plan.blocks.block_rows) {
    run(source.load({row, std::min(row + plan.blocks.block_rows, rows.end)}, group));
  }
}

// Each block of rows goes through the gate into C, and is multiplied there by its other product.
[[gnu::noinline]] void run_gated_strip(const Product& product, const ProductPlan& plan, Range rows,
                                       Range columns, u8* scratch) {
  const Gate& gate = *product.gate;
  const Destination gate_to{.epilogue = &gate.epilogue, .c = product.to.c, .ldc = product.to.ldc};
  Destination to = product.to;
  to.residual = to.c;
  const Job gate_job{gate.b, gate_to, gate.lowered, gate.b.columns};
  const Job job{.b = product.b,
                .to = to,
                .epilogue = *to.lowered,
                .group_columns = product.b.columns,
                .residual = Residual::kMultiplied};
  ExecuteKernel gate_kernel(plan.blocks, gate_job, scratch);
  ExecuteKernel kernel(plan.blocks, job, scratch);
  each_row_block(product, plan, rows, 0, to.ldc * 4, scratch, [&](const RowBlock& block) {
    gate_kernel.run(block, columns);
    kernel.run(block, columns);
  });
}

// `columns` lie in one group.
void run_strip(const Product& callers, Range rows, i64 group, Range columns, Machine machine) {
  const Weights& b = callers.b;
  const bool by_row =
      callers.a.kind == Kind::kFloatsByRow || callers.a.kind == Kind::kRotatedFloatsByRow;
  const StripEpilogue epilogue(callers.to, {b.format.dot, b.depth, by_row}, columns,
                               i64{b.groups} * b.columns, machine.target);
  const Product product{callers.a,     b,           epilogue.to(), callers.limits, callers.beta,
                        callers.alpha, callers.gate};
  const ProductPlan plan = plan_product(product, rows.size(), columns.size(), machine);
  const Scratch scratch(plan.blocks.scratch.bytes);
  if (product.gate != nullptr) return run_gated_strip(product, plan, rows, columns, scratch.get());

  const Job job{b, product.to, epilogue.lowered(), b.columns, product.beta};
  ExecuteKernel kernel(plan.blocks, job, scratch.get());
  const i64 c_pitch = product.to.ldc * output_bytes(job.epilogue.key.output);
  each_row_block(product, plan, rows, group, c_pitch, scratch.get(),
                 [&](const RowBlock& block) { kernel.run(block, columns); });
}

[[gnu::noinline]] void run_share(const Product& product, int thread_id, int num_threads) {
  const Weights& b = product.b;
  const i64 group_panels = b.group_panels();
  const float row_cost = reads_in_place(product.a, b.depth) ? kRowCostInPlace : kRowCostCopied;
  const Share share =
      partition({product.a.rows, b.groups * group_panels, row_cost}, thread_id, num_threads);
  if (share.empty() || (num_threads > 1 && run_small_share(product, share))) return;

  const Machine machine{selected_target(), cache_sizes()};
  const i64 most_panels = strip_panels(product.to, panel_columns(b.format));
  for (i64 panel = share.panels.begin; panel < share.panels.end;) {
    const i64 group = b.groups == 1 ? 0 : panel / group_panels;
    const i64 end = std::min({panel + most_panels, (group + 1) * group_panels, share.panels.end});
    run_strip(product, share.rows, group, {b.first_column(panel), b.first_column(end)}, machine);
    panel = end;
  }
}

}  // namespace

void run_product(const Product& product, int thread_id, int num_threads) {
  const DefaultFloatEnvironment environment;
  if (num_threads == 1 && run_short_way(product)) return;
  run_share(product, thread_id, num_threads);
}

}  // namespace briskgemm
