// The half of epilogue.h that comes before the products.
#include "kernel/x86/arrange.h"
#include "kernel/x86/epilogue.h"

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

// Integer sums gain the partial ones, and float sums are replaced.
void take_partial_sums(Emitter& e, const Sums& sums, PartColumns& columns) {
  Registers registers(e);
  const bool floats = traits(e.key.access.dot).float_sums;
  const Gp pointer = registers.general();
  const Gp offset = registers.general();
  const Vec partial = registers.vector();
  const Vec scale = registers.vector();
  columns.point_to(pointer, at(&KernelArgs::partial), 4);
  e.mov(offset, at(&Workspace::row));
  e.imul(offset, at(&KernelArgs::partial_row_bytes));
  e.add(pointer, offset);
  if (floats) e.vbroadcastss(scale, at(&KernelArgs::partial_scale));
  sums.each([&](const Vec& sum, int row, int vector) {
    if (row > 0 && vector == 0) e.add(pointer, at(&KernelArgs::partial_row_bytes));
    columns.load(partial, ptr(pointer), vector);
    if (floats) {
      e.vmulps(sum, partial, scale);
    } else {
      e.vpaddd(sum, sum, partial);
    }
  });
}

}  // namespace

void emit_first_values(Emitter& e, const TilePart& part) {
  const Sums& sums = part.sums;
  PartColumns columns(e, part);
  if (e.key.access.fetch == Fetch::kAhead) prefetch_outputs(e, sums, columns);

  Registers registers(e);
  const Gp starts = registers.general();
  if (e.key.tile.starts) columns.point_to(starts, &EpilogueArgs::starts);
  sums.each([&](const Vec& sum, int row, int vector) {
    if (!e.key.tile.starts) {
      e.zero(sum);
    } else if (row == 0) {
      columns.load(sum, ptr(starts), vector);
    } else {
      e.vmovaps(sum, sums(0, vector));
    }
  });
  if (e.key.tile.partial) take_partial_sums(e, sums, columns);
}

void emit_add_first_values(Emitter& e, const TilePart& part) {
  PartColumns columns(e, part);
  if (e.key.tile.partial) take_partial_sums(e, part.sums, columns);
  if (!e.key.tile.starts) return;

  Registers registers(e);
  const Gp starts = registers.general();
  const Vec start = registers.vector();
  columns.point_to(starts, &EpilogueArgs::starts);
  for (int vector = 0; vector < part.sums.vectors; ++vector) {
    columns.load(start, ptr(starts), vector);
    for (int row = 0; row < part.sums.rows; ++row) {
      e.vpaddd(part.sums(row, vector), part.sums(row, vector), start);
    }
  }
}

}  // namespace briskgemm::x86
