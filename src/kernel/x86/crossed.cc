// Without VNNI, a widened step takes two multiplications and two additions. Crossing its halves
// takes one and three, and every such CPU has more adders than multipliers.
#include "kernel/x86/crossed.h"

#include "kernel/x86/arrange.h"
#include "kernel/x86/epilogue.h"
#include "kernel/x86/excess.h"

namespace briskgemm::x86 {
namespace {

void subtract_crossings(Emitter& e, const Sums& sums) {
  Registers registers(e);
  const Gp columns = registers.general();
  e.mov(columns, at(&KernelArgs::arranged_b));
  emit_subtract_excess(e, sums, columns);
}

// `b` points to the step's even weights, which its odd ones follow.
void add_step(Emitter& e, const Sums& sums, const std::vector<Gp>& rows, const Gp& depth,
              const Gp& b) {
  Registers registers(e);
  const std::vector<Vec> even_b = registers.vectors(sums.vectors);
  const std::vector<Vec> odd_b = registers.vectors(sums.vectors);
  const std::vector<Vec> left = registers.vectors(sums.vectors);
  const std::vector<Vec> right = registers.vectors(sums.vectors);
  for (int v = 0; v < sums.vectors; ++v) {
    e.vmovups(even_b[v], ptr(b, v * e.vector_bytes()));
    e.vmovups(odd_b[v], ptr(b, v * e.vector_bytes() + kPanelStepBytes));
  }
  // The last vector's factors overwrite the activations.
  const Vec& even_a = left.back();
  const Vec& odd_a = right.back();
  for (int row = 0; row < sums.rows; ++row) {
    e.vbroadcastss(even_a, ptr(rows[row], depth));
    e.vbroadcastss(odd_a, ptr(rows[row], depth, 0, 4));
    for (int v = 0; v < sums.vectors; ++v) {
      e.vpaddw(left[v], even_a, odd_b[v]);
      e.vpaddw(right[v], odd_a, even_b[v]);
      e.vpmaddwd(left[v], left[v], right[v]);
    }
    for (int v = 0; v < sums.vectors; ++v) e.vpaddd(sums(row, v), sums(row, v), left[v]);
  }
}

// There is at least one run, of at least one step.
void add_runs(Emitter& e, const Sums& sums) {
  Registers registers(e);
  const std::vector<Gp> rows = registers.generals(sums.rows);
  const Gp b = registers.general();
  const Gp tap = registers.general();
  const Gp depth = registers.general();
  const Gp limit = registers.general();
  e.mov(limit, at(&Workspace::a));
  generator::point_to_rows<Arch>(e, rows, &KernelArgs::a_rows, limit, depth);
  e.mov(b, at(&Workspace::b));
  e.mov(tap, at(&KernelArgs::taps));

  const Label next_tap = e.here();
  e.mov(depth, field_at(tap, &Tap::offset));
  e.mov(limit, at(&KernelArgs::run_bytes));
  e.add(limit, depth);
  const Label next_step = e.here();
  add_step(e, sums, rows, depth, b);
  e.add(b, 2 * kPanelStepBytes);
  e.add(depth, a_step_bytes(Dot::kCrossed));
  e.cmp(depth, limit);
  e.jl(next_step);
  e.add(tap, sizeof(Tap));
  e.cmp(tap, at(&KernelArgs::taps_end));
  e.jne(next_tap);
}

}  // namespace

void emit_crossed_tile(Emitter& e, int rows) {
  Registers registers(e);
  const TilePart tile{.sums = Sums(registers, rows, tile_vectors(e))};
  emit_first_values(e, tile);
  subtract_crossings(e, tile.sums);
  add_runs(e, tile.sums);
  emit_epilogue(e, tile);
}

}  // namespace briskgemm::x86
