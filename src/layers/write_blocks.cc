// Writes weights in blocks.
#include <algorithm>
#include <array>
#include <vector>

#include "layers/gguf.h"
#include "layers/source.h"
#include "layers/write.h"

namespace briskgemm::detail {
namespace {

// The output channels of one panel, and where it goes.
struct Panel {
  i64 first;
  i64 columns;
  u8* to;
};

std::vector<Panel> panels_of(const WriteJob& job) {
  std::vector<Panel> panels;
  u8* to = job.image + job.layout.weights;
  for (i64 first = 0; first < job.spec.out_channels; first += kBlockPanelColumns) {
    panels.push_back({first, std::min<i64>(kBlockPanelColumns, job.spec.out_channels - first), to});
    to += block_shape(job.spec).panel_bytes();
  }
  return panels;
}

void write_blocks(const WriteJob& job, const BlockWeights& weights) {
  const BlockWeightsShape shape = block_shape(job.spec);
  for (const Panel& panel : panels_of(job)) {
    const i64 first_block = panel.first * shape.blocks();
    const PlainBlocks plain{
        .columns = panel.columns,
        .values = &weights.values[panel.first * shape.depth],
        .scales = &weights.scales[first_block],
        .zero_points = shape.format.zero_points ? &weights.zero_points[first_block] : nullptr};
    pack_block_panel(shape, plain, panel.to);
  }
}

// Each output channel is one block.
void write_channels(const WriteJob& job, const QuantizedWeights& weights) {
  const BlockWeightsShape shape = block_shape(job.spec);
  std::array<float, kBlockPanelColumns> scales{};
  std::array<i8, kBlockPanelColumns> zero_points{};
  for (const Panel& panel : panels_of(job)) {
    for (i64 j = 0; j < panel.columns; ++j) {
      scales[j] = of_channel(weights.scales, panel.first + j);
      zero_points[j] = of_channel(weights.zero_points, panel.first + j);
    }
    const PlainBlocks plain{.columns = panel.columns,
                            .values = &weights.values[panel.first * shape.depth],
                            .scales = scales.data(),
                            .zero_points = zero_points.data()};
    pack_block_panel(shape, plain, panel.to);
  }
}

void write_gguf(const WriteJob& job, GgufWeights weights) {
  const BlockWeightsShape shape = block_shape(job.spec);
  std::vector<float> scales;
  std::vector<i8> values;
  for (const Panel& panel : panels_of(job)) {
    scales.resize(panel.columns * shape.blocks());
    values.resize(panel.columns * shape.depth);
    read_gguf_blocks(job.where, weights, shape.format.bits(), panel.first * shape.blocks(),
                     std::ssize(scales), scales.data(), values.data());
    const PlainBlocks plain{.columns = panel.columns,
                            .values = values.data(),
                            .scales = scales.data(),
                            .zero_points = nullptr};
    pack_block_panel(shape, plain, panel.to);
  }
}

bool quantize_reals(const WriteJob& job) {
  const BlockWeightsShape shape = block_shape(job.spec);
  RealRows source(job.where, job.spec, job.source);
  for (const Panel& panel : panels_of(job)) {
    const float* weights = source.read(panel.first, panel.columns).weights;
    if (!quantize_block_panel(shape, panel.columns, weights, panel.to)) return false;
  }
  return true;
}

}  // namespace

bool write_block_weights(const WriteJob& job) {
  const auto* weights = &job.source.weights;
  if (const auto* blocks = std::get_if<BlockWeights>(weights)) {
    write_blocks(job, *blocks);
  } else if (const auto* channels = std::get_if<QuantizedWeights>(weights)) {
    write_channels(job, *channels);
  } else if (const auto* gguf = std::get_if<GgufWeights>(weights)) {
    write_gguf(job, *gguf);
  } else {
    return quantize_reals(job);
  }
  return true;
}

}  // namespace briskgemm::detail
