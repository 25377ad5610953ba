#include "engine/narrow.h"

#include <cstring>
#include <utility>

#include "engine/tiling.h"
#include "kernel/target.h"
#include "os/scratch.h"

#include "simd/transpose.h"

namespace briskgemm {

void run_narrow(KernelKey key, KernelArgs& args, i64 rows, int columns, i64 depth) {
  KernelKey along = key | KernelKey{.reading = Reading::kAlongDepth};
  // Lanes meet other weights here than packing measured, except for pairs that stay aligned.
  if (key.dot != Dot::kVnni)
    along.dot = key.dot == Dot::kWiden || depth % 2 != 0 ? Dot::kWiden : Dot::kPairs;
  const Launch launch = plan_launch(along, rows, 1, columns);
  if (launch.kernel == nullptr) return run_tiles(key, args, rows, columns);

  const i64 step = machine_of(key.target).lanes * i64{kStepDepth};
  const i64 tail = depth & (step - 1), pitch = round_up(depth, 64);
  const Scratch scratch(64 + columns * pitch);  // A kernel may read the byte before a panel.
  u8* const plain = scratch.get() + 64;
  simd_ops<TransposeOps>(key.target)
      .dwords(ceil_div(depth, kStepDepth), columns, args.b, kPanelStepBytes, plain, pitch);
  for (i64 j = 0; tail != 0 && j < columns; ++j) {
    u8* const last_step = plain + j * pitch + depth - tail;
    std::memmove(last_step + step - tail, last_step, tail);
    std::memset(last_step, 0, step - tail);
  }
  args.b = plain;
  const i64 packed_bytes = std::exchange(args.panel_bytes, pitch);
  args.run_bytes = depth - tail;
  args.tail_shift = tail != 0 ? 8 * (step - tail) : 0;
  args.a_block_bytes = 0;
  launch.run(args);
  args.panel_bytes = packed_bytes;
}

}  // namespace briskgemm
