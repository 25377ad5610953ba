#include "engine/swapped_operands.h"

#include <cstring>

#include "engine/staged_panels.h"
#include "os/scratch.h"

namespace briskgemm {
namespace {

i64 row_pitch(const KernelArgs& args) { return args.a_rows[1] - args.a_rows[0]; }

template <class Weight>
void gather_columns(const Launch& launch, const u8* panel, i64 depth, Weight* to) {
  const i64 width = panel_columns(launch.key.access);
  for (i64 j = 0; j < launch.block_columns; ++j) {
    for (i64 k = 0; k < depth; ++k) {
      std::memcpy(to++, panel + (k * width + j) * sizeof(Weight), sizeof(Weight));
    }
  }
}

// Writes the first `depth` weights of each column in turn.
void columns_as_floats(const Launch& launch, const u8* panel, i64 depth, float* to) {
  const AccessKey access = launch.key.access;
  if (access.dot == Dot::kFloat32) return gather_columns(launch, panel, depth, to);
  const i64 count = launch.block_columns * depth;
  const Scratch halves(count * i64{sizeof(u16)});
  gather_columns(launch, panel, depth, halves.get<u16>());
  convert_weights(access.target, access.dot, halves.get<u16>(), to, count);
}

// Writes what the sums of each column begin with, in turn.
void first_values(const Launch& launch, const KernelArgs& args, float* to) {
  for (i64 j = 0; j < launch.block_columns; ++j, to += launch.rows) {
    if (launch.key.tile.partial) {
      for (i64 i = 0; i < launch.rows; ++i) {
        const u8* const row = args.partial + i * args.partial_row_bytes;
        to[i] = reinterpret_cast<const float*>(row)[j] * args.partial_scale;
      }
    } else if (launch.key.tile.starts) {
      const auto* const starts = static_cast<const float*>(args.epilogue->starts);
      std::fill_n(to, launch.rows, starts[args.epilogue_column + j]);
    } else {
      std::fill_n(to, launch.rows, 0.0F);
    }
  }
}

// sums = firsts + the first `depth` products, with a row of each for a column of the launch.
[[gnu::noinline]] void multiply_swapped(const Launch& launch, const KernelArgs& args, i64 depth,
                                        const float* firsts, float* sums) {
  const Target target = launch.key.access.target;
  const Scratch weights(launch.block_columns * depth * 4);
  columns_as_floats(launch, args.b, depth, weights.get<float>());
  i64 a_rows[kMostTileRows];
  i64 c_rows[kMostTileRows];
  fill_rows(a_rows, launch.block_columns, depth * 4);
  fill_rows(c_rows, launch.block_columns, launch.rows * 4);

  KernelArgs swapped;
  swapped.a = weights.get();
  swapped.a_rows = a_rows;
  swapped.taps = &kOnlyTap;
  swapped.taps_end = &kOnlyTap + 1;
  swapped.run_bytes = depth * 4;
  swapped.b_stride_bytes = row_pitch(args);
  swapped.partial_row_bytes = launch.rows * 4;
  swapped.partial_scale = 1;
  swapped.epilogue = args.epilogue;
  swapped.c_rows = c_rows;
  const KernelKey key{
      .access = {.target = target, .dot = Dot::kFloat32, .panels = Panels::kPlainColumns},
      .tile = {.partial = true},
      .epilogue = {.output = Output::kFloat}};
  const auto multiply = [&](i64 first_row, i64 rows) {
    swapped.b = args.a + args.a_rows[first_row];
    swapped.partial = reinterpret_cast<const u8*>(firsts + first_row);
    swapped.c = reinterpret_cast<u8*>(sums + first_row);
    const BlockShape shape{
        .key = key, .rows = launch.block_columns, .columns = rows, .run_depth = depth};
    run_launches(plan_tiles(backend_of(target), shape), swapped);
  };
  // Kernels take whole panels, so the last one overlaps the one before.
  multiply(0, launch.rows / kPanelColumns * kPanelColumns);
  if (launch.rows % kPanelColumns != 0) multiply(launch.rows - kPanelColumns, kPanelColumns);
}

}  // namespace

int run_swapped(const Tiling& tiling, KernelArgs& args) {
  const Launch& launch = tiling.launches[0];
  if (columns_clash(row_pitch(args))) return 0;
  const i64 rows = launch.rows;
  const i64 columns = launch.block_columns;
  const i64 depth = args.run_bytes / 4 / kColumnPieceSteps * kColumnPieceSteps;
  const Scratch scratch(2 * rows * columns * 4);
  float* const partial = scratch.get<float>();
  float* const sums = partial + rows * columns;
  first_values(launch, args, partial);
  multiply_swapped(launch, args, depth, partial, sums);
  for (i64 j = 0; j < columns; ++j) {
    for (i64 i = 0; i < rows; ++i) partial[i * columns + j] = sums[j * rows + i];
  }

  // The launch itself is left with the last few steps, and the epilogue.
  Launch last = launch;
  last.key.tile.starts = false;
  last.key.tile.partial = true;
  KernelArgs rest;
  std::memcpy(&rest, &args, offsetof(KernelArgs, workspace));
  rest.a += depth * 4;
  rest.run_bytes -= depth * 4;
  rest.b += depth * panel_columns(launch.key.access) * weight_step_bytes(launch.key.access.dot);
  rest.partial = scratch.get();
  rest.partial_row_bytes = columns * 4;
  rest.partial_scale = 1;
  run_kernel(last, rest);
  return 1;
}

}  // namespace briskgemm
