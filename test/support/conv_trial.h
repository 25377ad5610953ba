// A convolution of any geometry through any entry point, chosen at run time.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fbgemm/Fbgemm.h"
#include "support/stage_data.h"
#include "support/trial.h"

namespace briskgemm::test {

struct Axis {
  int input = 1;
  int kernel = 1;
  int stride = 1;
  int pad_before = 0;
  int pad_after = 0;
  int dilation = 1;
  int output_pad = 0;
};

// With the padding that keeps the size at stride 1.
inline Axis same(int input, int kernel = 3, int stride = 1) {
  return {input, kernel, stride, kernel / 2, kernel / 2};
}

struct Channels {
  int groups;
  int inputs;   // Of one group.
  int outputs;  // Of one group.

  int in() const { return groups * inputs; }
  int out() const { return groups * outputs; }
};

enum class Door : u8 {
  kFbgemmConv,
  kIm2Col,              // PackAWithIm2Col and fbgemmPacked.
  kGroupwise,           // fbgemmGroupwiseConv, from G, OC/G, taps, IC/G.
  kGroupwiseTapsFirst,  // The same from G, taps, IC/G, OC/G.
  kDepthwise,           // depthwise_2d_same_pad or depthwise_3d_same_pad.
};

struct ConvCase {
  int batch = 1;
  int in_channels = 1;
  int out_channels = 1;
  int groups = 1;
  std::vector<Axis> axes = {};  // One to three.
  bool transposed = false;
  StageCase stage = {};
  Door door = Door::kFbgemmConv;
  Guard guard = Guard::kBehind;
  std::optional<fbgemm::BlockingFactors> blocking = {};
  // Unless set, values are random over their whole range. Each gets an index into its array.
  std::function<int(i64)> input = {};
  std::function<int(i64)> weight = {};
};

i64 output_size(const Axis& axis, bool transposed);

// `D` must be the number of axes.
template <int D>
fbgemm::conv_param_t<D> conv_params(const ConvCase& conv) {
  const auto each = [&](int Axis::* field) {
    std::array<int, D> values{};
    for (int d = 0; d < D; ++d) values[d] = conv.axes.at(d).*field;
    return values;
  };
  std::array<int, 2 * std::size_t{D}> pads{};
  for (int d = 0; d < D; ++d) {
    pads[d] = conv.axes.at(d).pad_before;
    pads[D + d] = conv.axes.at(d).pad_after;
  }
  return fbgemm::conv_param_t<D>(conv.batch, conv.in_channels, conv.out_channels,
                                 each(&Axis::input), conv.groups, each(&Axis::kernel),
                                 each(&Axis::stride), pads, each(&Axis::dilation),
                                 each(&Axis::output_pad), conv.transposed);
}

class ConvTrial : public Trial {
 public:
  explicit ConvTrial(ConvCase conv);

  std::string describe() const override;
  const OutputMatrix& output() const override { return c; }
  // fbgemmConv's weights are packed for one image of another size, as PyTorch does it.
  void pack() override;
  void run(int thread_id, int num_threads) const override { share_(thread_id, num_threads); }

  // Open to tests that make the call themselves.
  ConvCase spec;
  Random random;
  GuardedBuffer<u8> input;
  GuardedBuffer<i8> weights;
  Sums sums;
  StageData stage;
  OutputMatrix c;
  GuardedBuffer<i32> c_buffer;

 private:
  using PackedShare = std::function<void(int, int)>;
  Sums fill_operands();
  template <int D>
  PackedShare pack_for_door() const;
  template <int D>
  PackedShare pack_for_conv() const;
  template <int D>
  PackedShare pack_for_im2col() const;
  template <int D>
  PackedShare pack_for_groupwise() const;
  template <int D>
  PackedShare pack_for_depthwise() const;
  const fbgemm::BlockingFactors* blocking() const {
    return spec.blocking ? &*spec.blocking : nullptr;
  }

  PackedShare share_;
};

inline std::shared_ptr<ConvTrial> conv_trial(const ConvCase& conv) {
  return std::make_shared<ConvTrial>(conv);
}

// Each layer with weight zero points, then without, since the fastest loops are only for those.
std::vector<ConvCase> both_ways(const std::vector<ConvCase>& layers);

// One small layer of each kind that has a loop of its own, or may come to have one.
std::vector<ConvCase> every_conv_kind(int batch = 2);

// One small layer for each entry point but fbgemmConv.
std::vector<ConvCase> every_other_conv_door(int batch = 2);

}  // namespace briskgemm::test
