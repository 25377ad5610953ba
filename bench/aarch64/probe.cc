// usage: aarch64_probe kernels   prints the machine code of the main kernels
//        aarch64_probe calls     makes some calls on each target, each between two of getppid()
//
// simulate.py reads what it prints: a line of fields with tabs between them for each of those.
#include <unistd.h>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "briskgemm/conv.h"
#include "briskgemm/embedding_bag.h"
#include "briskgemm/linear.h"
#include "fbgemm/Fbgemm.h"
#include "kernel/backend.h"

namespace briskgemm {
namespace {

// The kernel that a product with many rows and columns spends its time in.
void print_kernel(const char* name, AccessKey access) {
  constexpr i64 kRows = 1000;
  const Backend& backend = backend_of(access.target);
  const TileKey tile = backend.tallest_tile(access, kRows, backend.tile_columns(access, kRows));
  const Output output = traits(access.dot).float_sums ? Output::kFloat : Output::kInt32;
  std::printf("%s\t%s\t%d x %d\t", name, target_name(access.target), tile.rows, tile.columns);
  for (const u8 byte : backend.generate({access, tile, EpilogueKey{.output = output}})) {
    std::printf("0x%02x ", byte);
  }
  std::printf("\n");
}

void print_kernels() {
  for (const Target target : {Target::kNeonDot, Target::kNeonI8mm}) {
    const auto wide = [&](Dot dot) {
      return AccessKey{.target = target, .dot = dot, .panels = Panels::kWide};
    };
    print_kernel("int8", AccessKey{.target = target, .dot = Dot::kBytes});
    print_kernel("int8, groups of 16", AccessKey{.target = target,
                                                 .dot = Dot::kBytes,
                                                 .reading = Reading::kSlidingGroups,
                                                 .filter_columns = 3,
                                                 .filter_stride = 1,
                                                 .group_shift = 2});
    print_kernel("FP32", wide(Dot::kFloat32));
    print_kernel("BF16", wide(Dot::kBfloat16));
    print_kernel("FP16", wide(Dot::kFloat16));
    print_kernel("8-bit blocks", wide(Dot::kInt8Blocks));
    print_kernel("4-bit blocks", wide(Dot::kInt4Blocks));
  }
}

// Whole numbers from -127 to 127, in no regular order.
template <class T>
std::vector<T> pattern(i64 count) {
  std::vector<T> values(count);
  for (i64 i = 0; i < count; ++i) values[i] = static_cast<T>(i * 2654435761 % 65521 % 255 - 127);
  return values;
}

// `work` is the multiplications of a product or a convolution, and else the numbers read.
void count(const std::string& name, i64 work, const std::function<void()>& call) {
  for (const Target target : kAllTargets) {
    if (!cpu_supports(target)) continue;
    force_target(target);
    call();  // Generates the kernels.
    getppid();
    call();
    getppid();
    std::printf("%s\t%s\t%lld\n", name.c_str(), target_name(target), static_cast<long long>(work));
  }
}

constexpr Quantization kInput{0.01F, 3};
constexpr Quantization kOutput{100, 5};

template <class T>
void count_linear(const std::string& name, WeightType type, int m, int n, int k) {
  LinearOptions options{.in_features = k, .out_features = n, .weight_type = type};
  if (sizeof(T) == 1) {
    options.input = kInput;
    options.output = kOutput;
  }
  const Linear<T> layer(options, pattern<float>(n * k), pattern<float>(n));
  const auto input = pattern<T>(m * k);
  std::vector<T> output(m * n);
  count(name + ", " + std::to_string(m) + " x " + std::to_string(n) + " x " + std::to_string(k),
        i64{m} * n * k, [&] { layer.run(input, output); });
}

void count_conv(const std::string& name, int groups) {
  constexpr int kSide = 28;
  constexpr int kChannels = 64;
  const int weights = kChannels * 9 * kChannels / groups;
  const Conv<u8> layer({.in_channels = kChannels,
                        .out_channels = kChannels,
                        .kernel = {3, 3},
                        .padding = {1, 1},
                        .groups = groups,
                        .input = kInput,
                        .output = kOutput},
                       pattern<float>(weights), pattern<float>(kChannels));
  const auto input = pattern<u8>(kSide * kSide * kChannels);
  std::vector<u8> output(input.size());
  count(name, kSide * kSide * weights, [&] { layer.run(input, {kSide, kSide}, output); });
}

void count_bags(const std::string& name, RowType type) {
  constexpr int kRows = 255;
  constexpr int kDimension = 64;
  const EmbeddingBag table({kRows, kDimension, type}, pattern<float>(kRows * kDimension));
  std::vector<i32> indices = pattern<i32>(400);
  for (i32& index : indices) index += 127;
  const std::vector<i32> offsets = {0, 100, 200, 300, 400};
  std::vector<float> output((offsets.size() - 1) * kDimension);
  count(name, std::ssize(indices) * kDimension, [&] { table.run(indices, offsets, output); });
}

void count_utilities() {
  constexpr int kSide = 256;
  auto floats = pattern<float>(kSide * kSide);
  auto bytes = pattern<i8>(kSide * kSide);
  count("quantize", kSide * kSide, [&] { quantize(floats, kInput, Span<i8>(bytes)); });
  count("dequantize", kSide * kSide, [&] { dequantize(Span<const i8>(bytes), kInput, floats); });
  count("packing int8 weights", kSide * kSide, [&] {
    const fbgemm::PackBMatrix<i8> packed(fbgemm::matrix_op_t::Transpose, kSide, kSide, bytes.data(),
                                         kSide);
  });
  count("packing FP16 weights", kSide * kSide,
        [&] { const Linear layer({kSide, kSide, WeightType::kFloat16}, floats); });
  count_bags("embedding bags, FP16", RowType::kFloat16);
  count_bags("embedding bags, 8 bits", RowType::kInt8);
  count_bags("embedding bags, 4 bits", RowType::kInt4);
}

void count_calls() {
  for (const int rows : {64, 1}) {
    count_linear<u8>("int8", WeightType::kInt8, rows, 256, 512);
    count_linear<float>("int8 with float input", WeightType::kInt8, rows, 256, 512);
    count_linear<float>("FP32", WeightType::kFloat32, rows, 256, 512);
    count_linear<float>("FP16", WeightType::kFloat16, rows, 256, 512);
    count_linear<float>("4-bit blocks", WeightType::kInt4Blocks, rows, 256, 512);
  }
  count_conv("3 x 3, dense", 1);
  count_conv("3 x 3, groups of 8", 8);
  count_conv("3 x 3, depthwise", 64);
  count_utilities();
}

}  // namespace
}  // namespace briskgemm

int main(int argc, char** argv) {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode == "kernels") {
    briskgemm::print_kernels();
  } else if (mode == "calls") {
    briskgemm::count_calls();
  } else {
    std::fprintf(stderr, "usage: aarch64_probe kernels | calls\n");
    return 2;
  }
}
