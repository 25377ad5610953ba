// Fills the window that window_layout.h describes.
#pragma once

#include "base/partition.h"
#include "engine/conv/conv.h"
#include "engine/conv/window_layout.h"
#include "pack/bytes.h"

namespace briskgemm {

// Some output channels and the input channels that they read.
struct ChannelStrip {
  Range columns;
  Range channels;
};

class Window {
 public:
  // `scratch` has layout.offsets.end bytes.
  Window(const Convolution& conv, const Pass& pass, const WindowLayout& layout, Target target,
         u8* scratch);

  // For the box of `size` outputs from `first` on. Returns where the first tap of its first pixel
  // reads.
  const u8* load(const Box& first, const Box& size, const ChannelStrip& strip);

 private:
  // The part of each input line that a box reads.
  struct Line {
    i64 first_output;
    i64 outputs;
    i64 channels;
  };

  i64 slots_for(int axis, i64 outputs) const;
  i64 slot_offset(int axis, i64 first, i64 slot) const;
  template <class Write>
  void write_line(u8* to, const Line& line, Write write) const;
  // These two return the lines of the copy, from its start to the last that they wrote.
  i64 copy_lines(const u8* image, const Box& first, const Box& size, const Line& line) const;
  i64 interleave_lines(const u8* image, const Box& first, const Box& size, const Line& line) const;
  const u8* interleave_columns(i64 pixels) const;
  const u8* widen(i64 lines, i64 outputs) const;
  void find_lane_sources(Range columns, i32* sources) const;
  const u8* spread(const u8* steps, i64 pixels, const ChannelStrip& strip);

  const Convolution& conv_;
  const Pass& pass_;
  const WindowLayout& layout_;
  const Target target_;
  const ByteOps& ops_;
  const u8 padding_;  // As the image would hold it.
  u8* const copy_;
  // The columns that the lanes' sources were last found for, counted from their first group.
  Range spread_columns_{0, 0};
};

}  // namespace briskgemm
