#include "pack/activations.h"

#include <algorithm>

#include "base/check.h"
#include "kernel/target.h"
#include "os/scratch.h"
#include "pack/patches.h"
#include "quant/quantize_rows.h"
#include "simd/transpose.h"

namespace briskgemm {
namespace {

using Kind = Activations::Kind;

void copy_bytes(const Activations& a, const ActivationBlock& block) {
  const i64 pitch = scratch_pitch(block.depth);
  ByteRuns from{origin<u8>(a, block.first_row, block.group * block.depth), block.rows, block.depth,
                a.ld};
  if (a.transposed) {
    simd_ops<TransposeOps>().bytes(block.depth, block.rows, from.data, a.ld, block.to, pitch);
    if (a.kind == Kind::kUint8) return;
    from.data = block.to;
    from.pitch = pitch;
  }
  simd_ops<ByteOps>().copy(from, block.to, pitch, a.kind == Kind::kInt8 ? 0x80 : 0);
}

void quantize(const Activations& a, const ActivationBlock& block) {
  const i64 pitch = scratch_pitch(block.depth);
  const auto quantize_rows = [&](const float* from, i64 from_pitch, i64 first, i64 rows) {
    simd_ops<QuantizeRowsOps>().with_scale(
        {from, from_pitch, block.to + first * pitch, pitch, rows, block.depth}, 1.0F / a.scale,
        a.zero_point);
  };
  const float* from = origin<float>(a, block.first_row, block.group * block.depth);
  const i64 from_pitch = a.ld * i64{sizeof(float)};
  if (!a.transposed) return quantize_rows(from, from_pitch, 0, block.rows);

  constexpr i64 kRowsAtOnce = 16;  // One cache line of each source row.
  const i64 float_pitch = scratch_pitch(block.depth * i64{sizeof(float)});
  const Scratch floats(std::min(kRowsAtOnce, block.rows) * float_pitch);
  for (i64 first = 0; first < block.rows; first += kRowsAtOnce) {
    const i64 rows = std::min(kRowsAtOnce, block.rows - first);
    simd_ops<TransposeOps>().dwords(block.depth, rows, from + first, from_pitch, floats.get(),
                                    float_pitch);
    quantize_rows(floats.get<float>(), float_pitch, first, rows);
  }
}

}  // namespace

void copy_activations(const Activations& a, const ActivationBlock& block) {
  if (block.depth == 0) return;
  if (a.kind == Kind::kPatches) return gather_patches(a, block);
  if (a.kind == Kind::kFloatsWithScale) return quantize(a, block);
  expect(a.kind == Kind::kUint8 || a.kind == Kind::kInt8, "copied activations have one scale");
  copy_bytes(a, block);
}

}  // namespace briskgemm
