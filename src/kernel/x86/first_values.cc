// The half of epilogue.h that comes before the products.
#include "kernel/generator/first_values.h"
#include "kernel/x86/arrange.h"
#include "kernel/x86/epilogue.h"
#include "kernel/x86/excess.h"

namespace briskgemm::x86 {
namespace {

void prefetch_outputs(Emitter& e, const Sums& sums, PartColumns& columns) {
  Registers registers(e);
  const std::vector<Gp> rows = registers.generals(sums.rows);
  columns.point_to_outputs(rows);
  const bool has_residual = e.key.epilogue.residual != Residual::kNone;
  const Gp to_residual = registers.general();
  if (has_residual) e.mov(to_residual, at(&KernelArgs::residual_offset));
  const int bytes = sums.vectors * e.isa.lanes * output_bytes(e.key.epilogue.output);
  for (const Gp& row : rows) {
    for (int line = 0; line < bytes; line += kLineBytes) {
      e.prefetcht0(ptr(row, line));
      if (has_residual) e.prefetcht0(ptr(row, to_residual, 0, line));
    }
  }
}

}  // namespace

void emit_first_values(Emitter& e, const TilePart& part) {
  PartColumns columns(e, part);
  if (ahead_share(e.key.access.fetch) > 0) prefetch_outputs(e, part.sums, columns);
  generator::FirstValues<Arch>(e, part.sums, columns).set();
  if (e.key.access.dot != Dot::kFolded) return;
  Registers registers(e);
  const Gp excess = registers.general();
  columns.point_to(excess, &KernelArgs::column_excess, 4);
  emit_subtract_excess(e, part.sums, excess);
}

void emit_add_first_values(Emitter& e, const TilePart& part) {
  PartColumns columns(e, part);
  generator::FirstValues<Arch>(e, part.sums, columns).add();
}

}  // namespace briskgemm::x86
