// A product or a convolution as a list of named numbers, and the call that it stands for.
#pragma once

#include <map>
#include <string>

#include "briskgemm/conv.h"
#include "briskgemm/detail/int8_weights.h"
#include "briskgemm/linear.h"
#include "workloads.h"

namespace briskgemm::bench {

// cliff_hunt.cc lists the names.
using Case = std::map<std::string, int>;

// The values of "format".
enum Format : std::uint8_t { kStatic, kDynamic, kHalf, kBfloat, kSingle };

inline bool is_conv(const Case& c) { return c.contains("groups"); }

// One number for each of the convolution's dimensions, such as those of kernel_h and kernel_w.
inline std::vector<int> along_axes(const Case& c, const std::string& name) {
  const std::vector<int> all = {c.at(name + "_t"), c.at(name + "_h"), c.at(name + "_w")};
  return {all.end() - c.at("dims"), all.end()};
}

struct Geometry {
  explicit Geometry(const Case& c)
      : image(along_axes(c, "image")),
        kernel(along_axes(c, "kernel")),
        stride(along_axes(c, "stride")),
        dilation(along_axes(c, "dilation")),
        in_channels(c.at("groups") * c.at("inputs")),
        out_channels(c.at("groups") * c.at("outputs")),
        depth(c.at("inputs")),
        input_pixels(c.at("batch")),
        output_pixels(c.at("batch")) {
    const bool transposed = c.at("transposed") != 0;
    for (std::size_t d = 0; d < image.size(); ++d) {
      const int reach = dilation[d] * (kernel[d] - 1) + 1;
      // 1 keeps the size of the image, and each more adds a pixel on both sides.
      pads.push_back(c.at("pad") == 0 ? 0 : (reach - 1) / 2 + c.at("pad") - 1);
      const int size = transposed ? (image[d] - 1) * stride[d] - 2 * pads[d] + reach
                                  : (image[d] + 2 * pads[d] - reach + stride[d]) / stride[d];
      depth *= kernel[d];
      input_pixels *= image[d];
      output_pixels *= std::max(size, 0);
    }
    // In a transposed convolution it is each input pixel that meets every weight once.
    const auto pixels = static_cast<double>(transposed ? input_pixels : output_pixels);
    operations = output_pixels == 0 ? 0 : 2 * pixels * out_channels * depth;
  }

  std::vector<int> image, kernel, stride, dilation, pads;
  int in_channels;
  int out_channels;
  int depth;
  std::int64_t input_pixels;
  std::int64_t output_pixels;
  double operations;
};

inline Gemm gemm_of(const Case& c) { return {c.at("m"), c.at("n"), c.at("k")}; }

// The elements of input, weights and output together.
inline double elements(const Case& c) {
  if (!is_conv(c)) {
    const auto [m, n, k] = gemm_of(c);
    return 1.0 * m * k + 1.0 * k * n + 1.0 * m * n;
  }
  const Geometry g(c);
  return static_cast<double>(g.input_pixels * g.in_channels +
                             (g.output_pixels + g.depth) * g.out_channels);
}

inline double operations(const Case& c) {
  return is_conv(c) ? Geometry(c).operations : gemm_of(c).operations();
}

template <int D>
Work fbgemm_conv(const Case& c, const Geometry& g) {
  const auto array = [](const std::vector<int>& values) {
    std::array<int, D> copy{};
    std::copy_n(values.begin(), D, copy.begin());
    return copy;
  };
  std::array<int, 2 * std::size_t{D}> pads{};
  for (int i = 0; i < 2 * D; ++i) pads[i] = g.pads[i % D];
  const fbgemm::conv_param_t<D> params(c.at("batch"), g.in_channels, g.out_channels, array(g.image),
                                       c.at("groups"), array(g.kernel), array(g.stride), pads,
                                       array(g.dilation), {}, c.at("transposed") != 0);
  return convolution(params, c.at("zero_points"));
}

template <class T>
Span<T> span_of(const std::shared_ptr<T>& array, std::int64_t count) {
  return {array.get(), static_cast<std::size_t>(count)};
}

template <class T>
Work conv_layer(const Case& c, const Geometry& g) {
  const auto dims = [](const std::vector<int>& values) { return Dims(Span<const int>(values)); };
  const std::int64_t weights = std::int64_t{g.out_channels} * g.depth;
  const Conv<T> layer({.in_channels = g.in_channels,
                       .out_channels = g.out_channels,
                       .kernel = dims(g.kernel),
                       .stride = dims(g.stride),
                       .padding = dims(g.pads),
                       .dilation = dims(g.dilation),
                       .groups = c.at("groups"),
                       .transposed = c.at("transposed") != 0,
                       .input = {1e-3F, kInputZeroPoint},
                       .output = {1, kOutputZeroPoint}},
                      span_of(random_array<float>(weights, -127, 127), weights));
  const std::int64_t inputs = g.input_pixels * g.in_channels;
  const std::int64_t outputs = g.output_pixels * g.out_channels;
  return {g.operations, [=, image = dims(g.image), input = random_array<T>(inputs, 0, 255),
                         output = random_array<T>(outputs, 0, 0)](int id, int threads) {
            layer.run(span_of(input, inputs), image, span_of(output, outputs), id, threads);
          }};
}

template <class T>
Work linear_layer(Gemm size, WeightType type) {
  LinearOptions options{.in_features = size.k, .out_features = size.n, .weight_type = type};
  if (!std::is_same_v<T, float>) {
    options.input = {1e-3F, kInputZeroPoint};
    options.output = {1, kOutputZeroPoint};
  }
  const std::int64_t weights = std::int64_t{size.n} * size.k;
  const Linear<T> layer(options, span_of(random_array<float>(weights, -127, 127), weights));
  const std::int64_t inputs = std::int64_t{size.m} * size.k;
  const std::int64_t outputs = std::int64_t{size.m} * size.n;
  return {size.operations(), [=, input = random_array<T>(inputs, 0, 255),
                              output = random_array<T>(outputs, 0, 0)](int id, int threads) {
            layer.run(span_of(input, inputs), span_of(output, outputs), id, threads);
          }};
}

inline Work conv_work(const Case& c) {
  const Geometry g(c);
  if (c.at("layer") != 0) {
    return c.at("signed") != 0 ? conv_layer<std::int8_t>(c, g) : conv_layer<std::uint8_t>(c, g);
  }
  if (c.at("dims") == 1) return fbgemm_conv<1>(c, g);
  return c.at("dims") == 2 ? fbgemm_conv<2>(c, g) : fbgemm_conv<3>(c, g);
}

inline Work product_work(const Case& c) {
  const Gemm size = gemm_of(c);
  const int format = c.at("format");
  if (c.at("layer") == 0) {
    const fbgemm::matrix_op_t op = c.at("transposed") != 0 ? kTransposed : kPlain;
    if (format == kStatic) return static_linear(size, {.op = op});
    return format == kDynamic ? dynamic_linear(size) : float_linear(size);
  }
  if (format == kStatic) {
    return c.at("signed") != 0 ? linear_layer<std::int8_t>(size, WeightType::kInt8)
                               : linear_layer<std::uint8_t>(size, WeightType::kInt8);
  }
  constexpr WeightType kTypes[] = {WeightType::kInt8, WeightType::kFloat16, WeightType::kBfloat16,
                                   WeightType::kFloat32};
  return linear_layer<float>(size, kTypes[format - kDynamic]);
}

inline Work work_of(const Case& c) { return is_conv(c) ? conv_work(c) : product_work(c); }

// Whether the interface that `c` names has the options that it sets.
inline bool is_offered(const Case& c) {
  const bool layer = c.at("layer") != 0;
  if (c.at("signed") != 0 && !layer) return false;
  if (is_conv(c)) {
    return (c.at("zero_points") == 0 || !layer) && Geometry(c).depth <= detail::kMaxDepth;
  }
  const int format = c.at("format");
  if (c.at("signed") != 0 && format != kStatic) return false;
  if (c.at("transposed") != 0 && (layer || format != kStatic)) return false;
  return layer || format <= kHalf;
}

}  // namespace briskgemm::bench
