#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace briskgemm::detail {

/// One spatial dimension. The defaults describe a dimension that isn't there.
struct ConvAxis {
  int input = 1;
  int kernel = 1;
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;
  int pad_after = 0;
  int output_pad = 0;

  /// What source() gives for a tap that reads padding.
  static constexpr std::int64_t kPadding = -1;

  /// The input positions from the kernel's first tap to its last.
  std::int64_t reach() const { return std::int64_t{dilation} * (kernel - 1) + 1; }

  /// Where `tap` of `output` falls in an ordinary convolution. Leading padding lies below 0.
  std::int64_t position(std::int64_t output, std::int64_t tap) const {
    return output * stride + tap * dilation - pad_before;
  }

  bool contains(std::int64_t input_position) const {
    return input_position >= 0 && input_position < input;
  }

  /// Where `tap` of `output` falls in a transposed convolution, counted in `stride` parts of a
  /// pixel.
  std::int64_t transposed_position(std::int64_t output, std::int64_t tap) const {
    return output - position(0, tap);
  }

  /// The input that `tap` of `output` reads, or kPadding.
  std::int64_t source(std::int64_t output, std::int64_t tap, bool transposed) const {
    std::int64_t at = position(output, tap);
    if (transposed) {
      if (transposed_position(output, tap) % stride != 0) return kPadding;
      at = transposed_position(output, tap) / stride;
    }
    return contains(at) ? at : kPadding;
  }
};

/// Any convolution, as a three-dimensional one.
struct ConvShape {
  int batch;
  int in_channels;
  int out_channels;
  int groups;
  bool transposed;
  std::array<ConvAxis, 3> axes;  ///< Time, height, width.

  /// Throws if a field is nonsense, or a size does not fit an int.
  void check(const char* where) const;
  /// As check(), and the kernel must fit the padded image.
  void check_runnable(const char* where) const;
  /// The same for a shape that passed check() with another image size.
  void check_image(const char* where) const;

  std::int64_t padded_size(int axis) const {
    return std::int64_t{axes[axis].input} + axes[axis].pad_before + axes[axis].pad_after;
  }

  std::int64_t output_size(int axis) const {
    const ConvAxis& a = axes[axis];
    if (transposed) {
      return (std::int64_t{a.input} - 1) * a.stride - a.pad_before - a.pad_after + a.reach() +
             a.output_pad;
    }
    const std::int64_t room = padded_size(axis) - a.reach();
    if (a.stride <= 1) return room + 1;  // A small call notices every division.
    return room / a.stride + 1;
  }

  /// Whether it has no time axis.
  bool is_flat() const { return axes[0].input == 1 && axes[0].kernel == 1 && padded_size(0) == 1; }

  /// Over the whole batch.
  std::int64_t input_pixels() const {
    return std::int64_t{batch} * axes[0].input * axes[1].input * axes[2].input;
  }
  std::int64_t output_pixels() const {
    return batch * output_size(0) * output_size(1) * output_size(2);
  }

  /// Positions in the kernel.
  int taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  /// Weights of one output channel.
  int depth() const { return taps() * (in_channels / groups); }

  std::string to_string(int dimensions = 3) const;
};

}  // namespace briskgemm::detail
