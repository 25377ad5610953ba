// The input that a box of output pixels reads, arranged so that every tap is a fixed offset.
//
// Where it can't be read in place, a window is made in up to four passes that stay in cache:
// copy with padding, interleave four taps into steps, spread the steps over the lanes that read
// them, widen.
#pragma once

#include "base/partition.h"
#include "engine/conv/pass.h"
#include "pack/bytes.h"

namespace briskgemm {

// Some output channels and the input channels that they read.
struct ChannelStrip {
  Range columns;
  Range channels;
};

class Window {
 public:
  // For boxes of up to `box`, and strips of up to `most_columns` and `most_channels`.
  Window(const detail::Int8Conv& conv, const Pass& pass, Target target, Dot dot, const Box& box,
         i64 most_columns, i64 most_channels);

  // Of the form that the kernels read.
  i64 read_bytes() const { return pixels_ * pixel_pitch_; }
  i64 scratch_bytes() const;
  // 2 for Dot::kWidened, else 1.
  i64 element_bytes() const { return element_; }
  bool in_place() const { return in_place_; }

  // How far the first tap moves from one output pixel to the next.
  i64 output_pitch(int axis) const { return axes_[axis].output_pitch; }
  i64 tap_count() const;
  void fill_taps(Tap* taps) const;

  // Once, before load().
  void use_scratch(u8* scratch);
  // Returns where the first tap of the box's first pixel reads.
  const u8* load(const Box& first, const Box& size, const ChannelStrip& strip) const;

 private:
  // One axis of the copy. It holds a span of the input or, where that has gaps that no tap reads,
  // the taps of each output in turn.
  struct Slots {
    bool gathered;
    i64 count;
    i64 output_pitch;  // In bytes of the form that the kernels read.
    i64 tap_pitch;
  };

  struct Line {
    i64 first;
    i64 outputs;
    i64 channels;
  };

  i64 slots_for(int axis, i64 outputs) const;
  i64 slot_offset(int axis, i64 first, i64 slot) const;
  void copy_lines(const u8* image, const Box& first, const Box& size, const Line& line) const;
  void interleave_lines(const u8* image, const Box& first, const Box& size, const Line& line) const;
  template <class Write>
  void write_line(u8* to, const Line& line, Write write) const;
  void spread(const u8* steps, i64 pixels, const ChannelStrip& strip) const;

  const detail::Int8Conv& conv_;
  const Pass& pass_;
  const PassLayout& layout_;
  const ByteOps& ops_;
  const i64 element_;
  const u8 padding_;  // As the image would hold it.
  bool in_place_;
  bool spreads_;
  std::array<Slots, kAxes> axes_{};
  i64 pixels_ = 0;

  // Bytes in a pixel of the copy, of the steps, of one plane of lanes, and of the last form.
  i64 copy_pitch_ = 0, step_pitch_ = 0, plane_pitch_ = 0, pixel_pitch_ = 0;
  struct Part {
    i64 bytes = 0;
    u8* data = nullptr;
  };
  Part copy_, padding_line_, steps_, lane_sources_, lanes_, widened_;
};

}  // namespace briskgemm
