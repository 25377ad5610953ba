#include "engine/folded_rows.h"

#include <utility>

#include "kernel/target.h"
#include "os/scratch.h"
#include "pack/activations.h"
#include "pack/folding.h"

namespace briskgemm {

int run_folded(const Tiling& tiling, KernelArgs& args) {
  const Launch& first = tiling.launches[0];
  const i64 rows = first.rows;
  const i64 pitch = scratch_pitch(2 * args.run_bytes + 128);
  const Scratch scratch(rows * (pitch + i64{sizeof(i64) + sizeof(i32)}));
  auto* const folded_rows = reinterpret_cast<i64*>(scratch.get() + rows * pitch);
  auto* const excess = reinterpret_cast<i32*>(folded_rows + rows);
  {
    const Timer timer(&TimeBreakdown::packing);
    simd_ops<FoldingOps>(first.key.access.target)
        .fold_rows(args.a, args.a_rows, rows, args.run_bytes, scratch.get(), pitch, excess);
  }
  fill_rows(folded_rows, rows, pitch);
  args.row_excess = excess;

  const u8* const a = std::exchange(args.a, scratch.get());
  const i64* const a_rows = std::exchange(args.a_rows, folded_rows);
  const i64 run_bytes = std::exchange(args.run_bytes, 2 * round_up(args.run_bytes, kStepDepth));
  int done = 0;
  for (; done < tiling.count && tiling.launches[done].key.access.dot == Dot::kFolded; ++done) {
    run_kernel(tiling.launches[done], args);
  }
  args.a = a;
  args.a_rows = a_rows;
  args.run_bytes = run_bytes;
  return done;
}

}  // namespace briskgemm
