#include "engine/staged_panels.h"

#include "kernel/target.h"
#include "os/scratch.h"
#include "pack/bytes.h"
#include "quant/convert.h"

namespace briskgemm {
namespace {

// Runs `whole` a panel at a time, each after stage(the panel's index).
template <class Stage>
void each_panel(const Launch& whole, KernelArgs& args, Stage stage) {
  const i64 width = panel_columns(whole.key.access);
  Launch launch = whole;
  launch.blocks = width / whole.block_columns;
  for (i64 panel = 0; panel < whole.blocks / launch.blocks; ++panel) {
    {
      const Timer timer(&TimeBreakdown::packing);
      stage(panel);
    }
    launch.first_column = panel * width;
    run_kernel(launch, args);
  }
}

void run_crossed(const Launch& launch, KernelArgs& args) {
  const AccessKey access = launch.key.access;
  const Backend& backend = backend_of(access.target);
  const Scratch row_crossings(launch.rows * i64{sizeof(i32)});
  simd_ops<ByteOps>(access.target)
      .cross_rows(args.a, args.a_rows, launch.rows, args.taps, args.taps_end, args.run_bytes,
                  row_crossings.get<i32>());
  args.row_excess = row_crossings.get<i32>();

  StoredPanels b{.data = nullptr,
                 .panel_bytes = args.panel_bytes,
                 .columns = kPanelColumns,
                 .depth = args.run_bytes / traits(access.dot).a_element_bytes,
                 .runs = {args.taps, args.taps_end}};
  const Scratch arranged(backend.arranged_bytes(access, b));
  args.arranged_b = arranged.get();
  each_panel(launch, args, [&](i64 panel) {
    b.data = args.b + panel * args.panel_bytes;
    backend.arrange(access, b, arranged.get());
  });
}

void run_as_floats(const Launch& launch, Dot stored_dot, KernelArgs& args) {
  const i64 count = args.run_bytes / i64{sizeof(float)} * panel_columns(launch.key.access);
  const Scratch floats(count * i64{sizeof(float)});
  const u8* const panels = args.b;
  const i64 panel_bytes = args.panel_bytes;
  // Kernels find every panel in the same place.
  args.b = floats.get();
  args.panel_bytes = 0;
  each_panel(launch, args, [&](i64 panel) {
    const auto* const halves = reinterpret_cast<const u16*>(panels + panel * panel_bytes);
    convert_weights(launch.key.access.target, stored_dot, halves, floats.get<float>(), count);
  });
  args.b = panels;
  args.panel_bytes = panel_bytes;
}

}  // namespace

void convert_weights(Target target, Dot dot, const u16* from, float* to, i64 count) {
  const ConvertOps& ops = simd_ops<ConvertOps>(target);
  if (dot == Dot::kFloat16) return ops.from_half(from, to, count);
  ops.from_bfloat16(from, to, count);
}

int run_staged(const Tiling& tiling, KernelArgs& args) {
  const Launch& launch = tiling.launches[0];
  if (launch.key.access.dot == Dot::kCrossed) {
    run_crossed(launch, args);
  } else {
    run_as_floats(launch, tiling.stored_dot, args);
  }
  return 1;
}

}  // namespace briskgemm
