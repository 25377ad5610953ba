#include "base/partition.h"

#include <algorithm>
#include <limits>

namespace briskgemm {
namespace {

// What a thread pays to bring in a panel, in rows' worth of multiplying it.
constexpr float kPanelCost = 4;
// Four panels fill a register tile, and a cache line of a byte output.
constexpr i64 kPanelsPerLine = 4;

// A small call notices every division, and mostly one direction isn't cut.
i64 largest_part(i64 total, i64 parts) { return parts == 1 ? total : ceil_div(total, parts); }

Range part_of(i64 total, i64 parts, i64 index) {
  return parts == 1 ? Range{0, total} : even_part(total, parts, index);
}

}  // namespace

Share partition_among_many(const Work& work, int thread_id, int num_threads) {
  if (work.rows == 0 || work.panels == 0) return {};
  i64 row_parts = 1, column_parts = 1;
  float least_cost = std::numeric_limits<float>::infinity();
  const auto consider = [&](i64 down, i64 across) {
    down = std::min(down, work.rows);
    across = std::min(across, work.panels);
    const float cost = (static_cast<float>(largest_part(work.rows, down)) + kPanelCost) *
                       (static_cast<float>(largest_part(work.panels, across)) + work.row_cost);
    if (cost < least_cost) least_cost = cost, row_parts = down, column_parts = across;
  };
  for (i64 few = 1; few * few <= num_threads; ++few) {
    consider(num_threads / few, few);
    consider(few, num_threads / few);
  }
  if (thread_id >= row_parts * column_parts) return {};

  const Range rows = part_of(work.rows, row_parts, thread_id / column_parts);
  if (column_parts == 1) return {rows, {0, work.panels}};

  // Cuts between whole lines, unless that makes the widest share over a sixteenth wider.
  const i64 lines = ceil_div(work.panels, kPanelsPerLine);
  const i64 widest = ceil_div(work.panels, column_parts);
  const i64 column_part = thread_id % column_parts;
  if (ceil_div(lines, column_parts) * kPanelsPerLine > widest + widest / 16) {
    return {rows, even_part(work.panels, column_parts, column_part)};
  }
  const Range part = even_part(lines, column_parts, column_part);
  return {rows, {part.begin * kPanelsPerLine, std::min(part.end * kPanelsPerLine, work.panels)}};
}

}  // namespace briskgemm
