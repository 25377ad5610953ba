#include "base/partition.h"

#include <algorithm>
#include <limits>

namespace briskgemm {
namespace {

// What a thread pays to bring in a panel, in rows' worth of multiplying it.
constexpr float kPanelCost = 4;
// Four panels fill a register tile, and a cache line of a byte output.
constexpr i64 kPanelsPerLine = 4;

}  // namespace

Share partition_among_many(const Work& work, int thread_id, int num_threads) {
  if (work.rows == 0 || work.panels == 0) return {};
  i64 row_parts = 1, column_parts = 1;
  float least_cost = std::numeric_limits<float>::infinity();
  const auto consider = [&](i64 down, i64 across) {
    down = std::min(down, work.rows);
    across = std::min(across, work.panels);
    const float cost = (static_cast<float>(ceil_div(work.rows, down)) + kPanelCost) *
                       (static_cast<float>(ceil_div(work.panels, across)) + work.row_cost);
    if (cost < least_cost) least_cost = cost, row_parts = down, column_parts = across;
  };
  for (i64 few = 1; few * few <= num_threads; ++few) {
    consider(num_threads / few, few);
    consider(few, num_threads / few);
  }
  if (thread_id >= row_parts * column_parts) return {};

  // Cuts between whole lines, unless that makes the widest share over a sixteenth wider.
  const i64 lines = ceil_div(work.panels, kPanelsPerLine);
  const i64 widest = ceil_div(work.panels, column_parts);
  const i64 column_part = thread_id % column_parts;
  Range panels = even_part(work.panels, column_parts, column_part);
  if (ceil_div(lines, column_parts) * kPanelsPerLine <= widest + widest / 16) {
    const Range part = even_part(lines, column_parts, column_part);
    panels = {part.begin * kPanelsPerLine, std::min(part.end * kPanelsPerLine, work.panels)};
  }
  return {even_part(work.rows, row_parts, thread_id / column_parts), panels};
}

}  // namespace briskgemm
