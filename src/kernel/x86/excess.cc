#include "kernel/x86/excess.h"

namespace briskgemm::x86 {

void emit_subtract_excess(Emitter& e, const Sums& sums, const Gp& columns) {
  Registers registers(e);
  const Gp rows = registers.general();
  const Vec of_row = registers.vector();
  e.mov(rows, at(&Workspace::row));
  e.shl(rows, 2);
  e.add(rows, at(&KernelArgs::row_excess));
  sums.each([&](const Vec& sum, int row, int vector) {
    if (vector == 0) e.vbroadcastss(of_row, ptr(rows, row * 4));
    e.vpsubd(sum, sum, of_row);
    e.vpsubd(sum, sum, ptr(columns, vector * e.vector_bytes()));
  });
}

}  // namespace briskgemm::x86
