#include "pack/block_weights.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "briskgemm/detail/half.h"
#include "kernel/target.h"
#include "simd/transpose.h"

namespace briskgemm {
namespace {

template <class T>
using Chunk = std::array<T, i64{kChunkDepth} * kBlockPanelColumns>;

// Transposes the 32-bit elements of one chunk of a plain matrix, which are floats or steps of
// bytes. What lies outside the matrix is zero.
template <class T>
void transpose_chunk(const T* plain, i64 columns, i64 depth, i64 chunk, Chunk<T>& to) {
  const auto transpose = [&](const T* from, i64 stride) {
    simd_ops<TransposeOps>().dwords(kBlockPanelColumns, kChunkDepth * sizeof(T) / 4, from,
                                    stride * i64{sizeof(T)}, to.data(), kCodeRowBytes);
  };
  const i64 first = chunk * kChunkDepth;
  const i64 count = std::min<i64>(kChunkDepth, depth - first);
  if (columns == kBlockPanelColumns && count == kChunkDepth) {
    transpose(plain + first, depth);
    return;
  }
  Chunk<T> padded{};
  for (i64 j = 0; j < columns; ++j) {
    std::copy_n(plain + j * depth + first, count, &padded[j * kChunkDepth]);
  }
  transpose(padded.data(), kChunkDepth);
}

template <class T>
void write_element(u8* array, i64 index, T value) {
  std::memcpy(array + index * sizeof value, &value, sizeof value);
}

template <class T>
T read_element(const u8* array, i64 index) {
  T value;
  std::memcpy(&value, array + index * sizeof value, sizeof value);
  return value;
}

void write_scale(BlockFormat format, u8* header, i64 column, float scale) {
  if (format.float_scales) {
    write_element(header, column, scale);
  } else {
    write_element(header, column, detail::to_half(scale, true));
  }
}

float read_scale(BlockFormat format, const u8* header, i64 column) {
  if (format.float_scales) return read_element<float>(header, column);
  return detail::from_half(read_element<u16>(header, column));
}

void write_header(const BlockWeightsShape& shape, const PlainBlocks& plain, i64 block, u8* header) {
  const BlockFormat format = shape.format;
  const i64 blocks = shape.blocks();
  std::memset(header, 0, format.header_bytes());
  for (i64 j = 0; j < plain.columns; ++j) {
    write_scale(format, header, j, plain.scales[j * blocks + block]);
    if (format.zero_points) {
      write_element(header + format.zero_points_offset(), j,
                    i16{plain.zero_points[j * blocks + block]});
    }
  }
}

// The codes of one column of a chunk.
std::array<u8, kChunkDepth> read_codes(BlockFormat format, const u8* chunk, i64 column) {
  std::array<u8, kChunkDepth> codes;
  for (i64 step = 0; step < kChunkSteps; ++step) {
    const i64 row = format.bits() == 8 ? step : step / 2;
    auto four = read_element<u32>(chunk + row * kCodeRowBytes, column);
    if (format.bits() == 4) four = four >> (step % 2 * 4) & 0x0f0f0f0f;
    write_element(codes.data(), step, four);
  }
  return codes;
}

}  // namespace

void pack_block_panel(const BlockWeightsShape& shape, const PlainBlocks& plain, u8* panel) {
  alignas(64) Chunk<i8> values;
  for (i64 chunk = 0; chunk < shape.chunks(); ++chunk) {
    if (chunk % shape.block_chunks == 0) {
      write_header(shape, plain, chunk / shape.block_chunks, panel);
      panel += shape.format.header_bytes();
    }
    transpose_chunk(plain.values, plain.columns, shape.depth, chunk, values);
    simd_ops<BlockWeightOps>().encode(shape.format, values.data(), panel);
    panel += shape.format.chunk_bytes();
  }
}

bool quantize_block_panel(const BlockWeightsShape& shape, i64 columns, const float* plain,
                          u8* panel) {
  const BlockWeightOps& ops = simd_ops<BlockWeightOps>();
  alignas(64) Chunk<float> weights;
  alignas(64) Chunk<i8> values;
  std::array<float, kBlockPanelColumns> scales;
  for (i64 chunk = 0; chunk < shape.chunks(); ++chunk) {
    transpose_chunk(plain, columns, shape.depth, chunk, weights);
    if (!ops.quantize(shape.format, weights.data(), scales.data(), values.data())) return false;
    for (i64 j = 0; j < kBlockPanelColumns; ++j) write_scale(shape.format, panel, j, scales[j]);
    panel += shape.format.header_bytes();
    ops.encode(shape.format, values.data(), panel);
    panel += shape.format.chunk_bytes();
  }
  return true;
}

void read_block_column(const BlockWeightsShape& shape, const u8* panels, i64 column, float* to) {
  const BlockFormat format = shape.format;
  const i64 j = column % kBlockPanelColumns;
  const u8* from = panels + column / kBlockPanelColumns * shape.panel_bytes();
  float scale = 0;
  int zero_code = 0;
  for (i64 chunk = 0; chunk < shape.chunks(); ++chunk) {
    if (chunk % shape.block_chunks == 0) {
      scale = read_scale(format, from, j);
      zero_code = format.code_offset();
      if (format.zero_points) zero_code += read_element<i16>(from + format.zero_points_offset(), j);
      from += format.header_bytes();
    }
    const std::array<u8, kChunkDepth> codes = read_codes(format, from, j);
    from += format.chunk_bytes();
    const i64 first = chunk * kChunkDepth;
    const i64 count = std::min<i64>(kChunkDepth, shape.depth - first);
    for (i64 k = 0; k < count; ++k)
      to[first + k] = scale * static_cast<float>(codes[k] - zero_code);
  }
}

}  // namespace briskgemm
