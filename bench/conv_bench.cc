// Int8 convolution on one thread, beside oneDNN if the build found it.
#include "timing.h"
#include "workloads.h"
#ifdef BRISKGEMM_HAS_ONEDNN
#include "onednn.h"
#endif

namespace briskgemm::bench {
namespace {

// Name, image, channels in and out, kernel, stride, groups, dilation, transposed.
const std::vector<ConvLayer> kLayers = {
    {"resnet/stem", {224, 224}, 3, 64, 7, 2},
    {"resnet/3x3_64", {56, 56}, 64, 64, 3},
    {"resnet/3x3_128_stride2", {56, 56}, 128, 128, 3, 2},
    {"resnet/3x3_512", {7, 7}, 512, 512, 3},
    {"resnet/1x1_expand", {56, 56}, 64, 256, 1},
    {"resnet/1x1_stride2", {28, 28}, 512, 1024, 1, 2},
    {"resnext/groups_of_4", {56, 56}, 128, 128, 3, 1, 32},
    {"resnext/groups_of_16_stride2", {28, 28}, 512, 512, 3, 2, 32},
    {"mobilenet/stem", {224, 224}, 3, 32, 3, 2},
    {"mobilenet/1x1_project", {56, 56}, 144, 24, 1},
    {"mobilenet/depthwise_32", {112, 112}, 32, 32, 3, 1, 32},
    {"mobilenet/depthwise_144_stride2", {56, 56}, 144, 144, 3, 2, 144},
    {"mobilenet/depthwise_5x5", {14, 14}, 672, 672, 5, 1, 672},
    {"dilated/by_2", {33, 33}, 256, 256, 3, 1, 1, 2},
    {"dilated/by_12", {33, 33}, 320, 256, 3, 1, 1, 12},
    {"dilated/depthwise_by_2", {33, 33}, 576, 576, 3, 1, 576, 2},
    {"dilated/depthwise_by_6", {65, 65}, 96, 96, 3, 1, 96, 6},
    {"1d/waveform", {16000}, 1, 128, 10, 5},
    {"1d/3_taps", {1500}, 80, 384, 3},
    {"1d/dilated", {2000}, 64, 128, 3, 1, 1, 64},
    {"1d/depthwise_31_taps", {400}, 256, 256, 31, 1, 256},
    {"3d/stem", {8, 56, 56}, 3, 64, 3, 2},
    {"3d/3x3x3", {8, 28, 28}, 64, 64, 3},
    {"3d/depthwise", {8, 28, 28}, 108, 108, 3, 1, 108},
    {"transposed/2x2_stride2", {28, 28}, 256, 128, 2, 2, 1, 1, true},
    {"transposed/4x4_stride2", {16, 16}, 256, 128, 4, 2, 1, 1, true},
    {"transposed/3x3_to_rgb", {64, 64}, 64, 3, 3, 2, 1, 1, true},
    // With 16 taps and stride 8, oneDNN 3.13 at times writes past its own buffer.
    {"transposed/1d_stride2", {800}, 256, 128, 4, 2, 1, 1, true},
    {"transposed/depthwise", {32, 32}, 64, 64, 4, 2, 64, 1, true},
    {"multiplier/2", {56, 56}, 64, 128, 3, 1, 64},
    {"multiplier/4_stride2", {56, 56}, 32, 128, 3, 2, 32},
    {"multiplier/8_on_rgb", {112, 112}, 3, 24, 7, 2, 3},
};

[[maybe_unused]] const bool kAdded = [] {
  for (const ConvLayer& layer : kLayers) {
#ifdef BRISKGEMM_HAS_ONEDNN
    add_rounds(layer.name, [&layer](benchmark::State& state) {
      OneDnn onednn;
      time_beside(state, convolution(layer), "oneDNN", onednn.convolution(layer));
      state.SetLabel(onednn.kernel_name());
    });
#else
    add(layer.name, [&layer](benchmark::State& state) { time_alone(state, convolution(layer)); });
#endif
  }
  return true;
}();

}  // namespace
}  // namespace briskgemm::bench
