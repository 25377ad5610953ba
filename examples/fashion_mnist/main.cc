// Classifies images of clothes with the network of int8_network.h, and compares it with the float
// network that it was quantized from.
#include <briskgemm/target.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "files.h"
#include "int8_network.h"

namespace {

// Plain loops, in the order that lets the compiler vectorize them, on the same threads.
void run_float(const std::vector<Layer>& model, const Images& images, float* scores) {
#pragma omp parallel for
  for (std::ptrdiff_t image = 0; image < images.count; ++image) {
    const std::uint8_t* pixels = &images.pixels[image * images.pixels_each];
    std::vector<float> input(pixels, pixels + images.pixels_each);
    for (float& x : input) x = model[0].input_scale * (x - model[0].input_zero_point);
    for (const Layer& layer : model) {
      std::vector<float> output = layer.bias;
      const float* weights = layer.float_weights.data();
      for (const float x : input) {
        for (float& y : output) y += x * *weights++;
      }
      if (&layer != &model.back()) {
        for (float& y : output) y = std::max(y, 0.0f);
      }
      input.swap(output);
    }
    std::copy(input.begin(), input.end(), scores + image * input.size());
  }
}

struct Result {
  double percent_right;
  double images_per_second;
};

// Calls run(scores) for half a second, and keeps the fastest call.
template <class Run>
Result measure(const Images& images, std::size_t classes, const Run& run) {
  std::vector<float> scores(images.count * classes);
  double fastest = INFINITY;
  for (const double end = omp_get_wtime() + 0.5; omp_get_wtime() < end;) {
    const double start = omp_get_wtime();
    run(scores.data());
    fastest = std::min(fastest, omp_get_wtime() - start);
  }
  int right = 0;
  for (int image = 0; image < images.count; ++image) {
    const float* row = &scores[image * classes];
    if (std::max_element(row, row + classes) - row == images.labels[image]) ++right;
  }
  return {100.0 * right / images.count, images.count / fastest};
}

int demo(const std::string& folder) {
  const Images images = read_images(folder + "/images.bin");
  const std::vector<Layer> model = read_model(folder + "/model.bin", images.pixels_each);
  Int8Network network(model, images.count);

  const int classes = model.back().outputs;
  const Result int8 =
      measure(images, classes, [&](float* scores) { network.run(images.pixels.data(), scores); });
  const Result plain =
      measure(images, classes, [&](float* scores) { run_float(model, images, scores); });

  const briskgemm::ActivePath path = briskgemm::active_path();
  std::printf("Fashion-MNIST: %d images, layers %d", images.count, images.pixels_each);
  for (const Layer& layer : model) std::printf("-%d", layer.outputs);
  std::printf(", threads: %d\n", omp_get_max_threads());
  std::printf("Target: %s (%s)\n\n", briskgemm::target_name(path.target), path.reason);
  std::printf("                    accuracy    images/s\n");
  std::printf("float, plain loop   %7.1f%%  %10.0f\n", plain.percent_right,
              plain.images_per_second);
  std::printf("int8, BriskGEMM     %7.1f%%  %10.0f  (%.1fx)\n", int8.percent_right,
              int8.images_per_second, int8.images_per_second / plain.images_per_second);

  if (std::abs(int8.percent_right - plain.percent_right) <= 1) return 0;
  std::fprintf(stderr, "error: the accuracies differ by more than one point\n");
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s FOLDER\nFOLDER holds model.bin and images.bin.\n", argv[0]);
    return 2;
  }
  try {
    return demo(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
