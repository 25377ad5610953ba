#include "pack/folding.h"

#include "kernel/backend.h"
#include "kernel/target.h"

namespace briskgemm {

std::vector<i32> add_column_excess(Int8Weights& weights) {
  const Target target = selected_target();
  const Backend& backend = backend_of(target);
  const Int8Shape& shape = weights.shape;
  const Costs::Folding& least = backend.costs.folding;
  weights.column_excess = nullptr;
  if (backend.choose_dots(target, weights.safe, 0).last() != Dot::kWiden ||
      !backend.offers(AccessKey{.target = target, .dot = Dot::kFolded}) ||
      shape.columns < least.least_columns || shape.depth < least.least_depth) {
    return {};
  }
  const i64 panels = shape.groups * group_panels(shape);
  std::vector<i32> excess(panels * kPanelColumns);
  for (i64 panel = 0; panel < panels; ++panel) {
    simd_ops<FoldingOps>(target).panel_excess(panel_at(weights, panel),
                                              ceil_div(shape.depth, kStepDepth),
                                              &excess[panel * kPanelColumns]);
  }
  weights.column_excess = excess.data();
  return excess;
}

}  // namespace briskgemm
