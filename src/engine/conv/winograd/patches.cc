#include "engine/conv/winograd/patches.h"

#include <algorithm>

namespace briskgemm {
namespace {

int input_index(int index, int outputs) {
  return outputs <= kShortSide ? kShortInputs[index] : index;
}

}  // namespace

PatchFinder::PatchFinder(const Convolution& conv, i64 group)
    : shape_(conv.shape),
      input_(static_cast<const u8*>(conv.input)),
      output_height_(shape_.output_size(1)),
      group_offset_(group * (shape_.in_channels / shape_.groups)),
      read_bytes_(round_up(shape_.in_channels / shape_.groups, kReadChannels)),
      spare_(3 * read_bytes_) {
  patch_.channels = shape_.in_channels / shape_.groups;
  patch_.flip = conv.signed_input ? 0x80 : 0;
  std::fill_n(spare_.get(), 3 * read_bytes_, conv.padding ^ patch_.flip);
  const i64 input_bytes = shape_.input_pixels() * shape_.in_channels;
  copied_offset_ = std::max<i64>(input_bytes - read_bytes_ + 1, 0);
  std::copy(input_ + copied_offset_, input_ + input_bytes, spare_.get() + read_bytes_);
}

void PatchFinder::find_lines(const OutputTile& tile) {
  const detail::ConvAxis& height = shape_.axes[1];
  const i64 line_bytes = i64{shape_.axes[2].input} * shape_.in_channels;
  output_line_ = tile.line;
  const i64 image = tile.line / output_height_;
  for (int row = 0; row < kPatchSide; ++row) {
    const i64 y = height.position(tile.line % output_height_, input_index(row, tile.height));
    line_offsets_[row] =
        height.contains(y) ? (image * height.input + y) * line_bytes + group_offset_ : kNoLine;
  }
}

const Patch& PatchFinder::find(const OutputTile& tile) {
  if (tile.line != output_line_) find_lines(tile);
  const detail::ConvAxis& width = shape_.axes[2];
  const u8* const padding = spare_.get();
  const i64 pixel_bytes = shape_.in_channels;
  const i64 left = width.position(tile.x, 0);
  const bool is_plain = left >= 0 && left + kPatchSide <= width.input && tile.width > kShortSide;
  for (int row = 0; row < kPatchSide; ++row) {
    const u8** const pixels = patch_.pixels[row];
    const i64 line = line_offsets_[row];
    if (line == kNoLine) {
      std::fill_n(pixels, kPatchSide, padding);
      continue;
    }
    const i64 first = line + left * pixel_bytes;
    if (is_plain && first + (kPatchSide - 1) * pixel_bytes < copied_offset_) {
      for (int column = 0; column < kPatchSide; ++column)
        pixels[column] = input_ + first + column * pixel_bytes;
      continue;
    }
    for (int column = 0; column < kPatchSide; ++column) {
      const int index = input_index(column, tile.width);
      const i64 offset = first + index * pixel_bytes;
      if (!width.contains(left + index)) {
        pixels[column] = padding;
      } else if (offset < copied_offset_) {
        pixels[column] = input_ + offset;
      } else {
        pixels[column] = padding + read_bytes_ + (offset - copied_offset_);
      }
    }
  }
  return patch_;
}

}  // namespace briskgemm
