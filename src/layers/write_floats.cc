// Writes weights as FP32, FP16 or BF16.
#include <algorithm>

#include "base/check.h"
#include "layers/source.h"
#include "layers/write.h"
#include "pack/float_weights.h"

namespace briskgemm::detail {
namespace {

// Half a step past a format's greatest number, a weight would round to infinity.
void check_range(const char* where, FloatFormat format, float largest) {
  if (format == FloatFormat::kFloat16 && largest >= 65520) {
    fail(where, ": a weight of size ", largest, " is beyond kFloat16; use kBfloat16 or kFloat32");
  }
  if (format == FloatFormat::kBfloat16 && largest >= 0x1.ffp127F) {
    fail(where, ": a weight of size ", largest, " is beyond kBfloat16; use kFloat32");
  }
}

}  // namespace

void write_float_weights(const WriteJob& job) {
  FloatWeights panel = float_weights(job.spec, nullptr);
  panel.panels = 1;
  RealRows source(job.where, job.spec, job.source);
  u8* to = job.image + job.layout.weights;
  for (i64 first = 0; first < job.spec.out_channels; first += panel.panel_columns) {
    panel.columns =
        static_cast<int>(std::min<i64>(panel.panel_columns, job.spec.out_channels - first));
    const RealRows::Rows rows = source.read(first, panel.columns);
    check_range(job.where, panel.format, rows.largest);
    pack_float_weights(job.where, panel, rows.weights, /*transposed=*/true, /*alpha=*/1, to);
    to += float_weights_bytes(panel);
  }
}

}  // namespace briskgemm::detail
