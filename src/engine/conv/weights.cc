#include "engine/conv/weights.h"

#include <cstring>
#include <numeric>

#include "base/check.h"
#include "engine/conv/fastest_layout.h"
#include "engine/conv/regions.h"
#include "engine/conv/winograd/proof.h"
#include "kernel/backend.h"
#include "kernel/target.h"
#include "pack/folding.h"

namespace briskgemm::detail {
namespace {

constexpr const char* kWhere = "convolution weights";

Int8Shape matrix_shape(const ConvShape& shape, const PassLayout& layout) {
  const int groups = layout.own_lanes ? 1 : shape.groups;
  return {static_cast<int>(layout.steps() * kStepDepth), shape.out_channels / groups, groups};
}

i64 missing_sums_bytes(const ConvShape& shape) {
  return shape.transposed ? round_up(shape.out_channels * i64{sizeof(i32)}, 64) : 0;
}

// Calls make(layout, matrix shape, offset) for each pass, which lies at that offset as a packed
// matrix and its missing sums. Returns the size of them all.
template <class Make>
i64 each_pass(const ConvShape& shape, Make make) {
  shape.check(kWhere);
  check_depth(kWhere, shape.depth());
  check_depth(kWhere, shape.taps());
  i64 offset = 0;
  for (const PassLayout& layout : pass_layouts(shape)) {
    const Int8Shape matrix = matrix_shape(shape, layout);
    make(layout, matrix, offset);
    offset += packed_bytes(matrix) + missing_sums_bytes(shape);
  }
  return offset;
}

// For the selected target, and the dot that it takes for any activations.
ArrangedWeights arrange_for_sliding(const ConvShape& shape, const PassLayout& layout,
                                    const Int8Weights& matrix) {
  const Target target = selected_target();
  const Backend& backend = backend_of(target);
  const AccessKey access{.target = target,
                         .dot = backend.choose_dots(target, matrix.safe, 0).last(),
                         .reading = sliding_reading(shape, layout).value_or(Reading::kShared)};
  if (!slides(access.reading) || !backend.offers(access))
    return {.access = AccessKey{}, .data = nullptr};
  ArrangedWeights arranged{.access = access, .data = nullptr};
  const StoredPanels panels{panel_at(matrix, 0), panel_bytes(matrix.shape), shape.out_channels,
                            matrix.shape.depth};
  if (const i64 bytes = backend.arranged_bytes(arranged.access, panels); bytes > 0) {
    arranged.data = allocate_buffer(bytes);
    backend.arrange(arranged.access, panels, arranged.data.get());
  }
  return arranged;
}

PassWeights view_pass(const ConvShape& shape, const PassLayout& layout, const Int8Weights& matrix,
                      const u8* missing_sums) {
  PassWeights pass{.layout = layout,
                   .matrix = matrix,
                   .missing_sums = missing_sums,
                   .tap_sums = sum_taps(shape, layout, matrix),
                   .arranged = arrange_for_sliding(shape, layout, matrix),
                   .least_sums = prove_winograd(shape, matrix),
                   .column_excess = {}};
  if (shape.groups == 1 && shape.taps() == 1) pass.column_excess = add_column_excess(pass.matrix);
  return pass;
}

// Gives `pass` a copy in its fastest layout, unless it has that one.
void add_faster_copy(const ConvShape& shape, PassWeights& pass) {
  const PassLayout layout = fastest_layout(shape, pass.layout);
  if (layout == pass.layout) return;
  const i64 stored_depth = pass.matrix.shape.depth;
  std::vector<i8> stored(shape.out_channels * stored_depth);
  unpack_weights(pass.matrix, stored.data(), {true, stored_depth});
  const std::vector<i32> places = places_in(shape, layout, pass.layout);
  const Int8Shape matrix = matrix_shape(shape, layout);
  std::vector<i8> ordered(i64{shape.out_channels} * matrix.depth);
  for (i64 j = 0; j < shape.out_channels; ++j) {
    for (i64 k = 0; k < matrix.depth; ++k) {
      if (places[k] >= 0) ordered[j * matrix.depth + k] = stored[j * stored_depth + places[k]];
    }
  }
  Buffer storage = allocate_buffer(packed_bytes(matrix));
  PassWeights copy = view_pass(
      shape, layout, pack_weights(matrix, ordered.data(), {true, matrix.depth}, storage.get()),
      pass.missing_sums);
  copy.storage = std::move(storage);
  pass.faster = std::make_shared<PassWeights>(std::move(copy));
}

bool is_empty(const ConvShape& shape) { return shape.out_channels == 0 || shape.depth() == 0; }

}  // namespace

i64 packed_conv_bytes(const ConvShape& shape) {
  return each_pass(shape, [](const PassLayout&, const Int8Shape&, i64) {});
}

std::shared_ptr<const ConvWeights> pack_conv_weights(const ConvShape& shape, const i8* from,
                                                     void* to) {
  const i64 bytes = packed_conv_bytes(shape);
  const i64 depth = shape.depth();
  if (!is_empty(shape)) check_not_null(kWhere, "sdata", from);
  auto weights = std::make_shared<ConvWeights>();
  weights->shape = shape;
  if (to == nullptr) {
    weights->storage = allocate_buffer(bytes);
    to = weights->storage.get();
  }
  std::vector<i32> totals(shape.transposed ? shape.out_channels : 0);
  for (i64 j = 0; j < std::ssize(totals); ++j) {
    totals[j] = std::accumulate(from + j * depth, from + (j + 1) * depth, 0);
  }
  each_pass(shape, [&](const PassLayout& layout, const Int8Shape& matrix, i64 offset) {
    const std::vector<i32> sources = layout.sources(shape);
    std::vector<i8> ordered(i64{shape.out_channels} * matrix.depth);
    u8* const packed = static_cast<u8*>(to) + offset;
    u8* const missing_sums = packed + packed_bytes(matrix);
    std::memset(missing_sums, 0, missing_sums_bytes(shape));
    for (i64 j = 0; j < shape.out_channels; ++j) {
      i8* const out = ordered.data() + j * matrix.depth;
      for (i64 k = 0; k < matrix.depth; ++k) {
        out[k] = sources[k] < 0 ? i8{0} : from[j * depth + sources[k]];
      }
      if (!shape.transposed) continue;
      const i32 missing = totals[j] - std::accumulate(out, out + matrix.depth, 0);
      std::memcpy(missing_sums + j * sizeof missing, &missing, sizeof missing);
    }
    weights->passes.push_back(
        view_pass(shape, layout, pack_weights(matrix, ordered.data(), {true, matrix.depth}, packed),
                  missing_sums));
    add_faster_copy(shape, weights->passes.back());
  });
  return weights;
}

std::shared_ptr<const ConvWeights> adopt_conv_weights(const ConvShape& shape, const void* packed,
                                                      i64 bytes) {
  if (bytes < packed_conv_bytes(shape)) {
    fail("stored weights are truncated: ", bytes, " bytes of ", packed_conv_bytes(shape));
  }
  check_not_null(kWhere, "the stored data", packed);
  auto weights = std::make_shared<ConvWeights>();
  weights->shape = shape;
  each_pass(shape, [&](const PassLayout& layout, const Int8Shape& matrix, i64 offset) {
    const u8* at = static_cast<const u8*>(packed) + offset;
    weights->passes.push_back(view_pass(shape, layout, adopt_weights(matrix, at, bytes - offset),
                                        at + packed_bytes(matrix)));
    add_faster_copy(shape, weights->passes.back());
  });
  return weights;
}

void unpack_conv_weights(const ConvWeights& weights, i8* to) {
  const ConvShape& shape = weights.shape;
  if (is_empty(shape)) return;
  check_not_null("unpack", "origin_buf", to);
  for (const PassWeights& pass : weights.passes) {
    const Int8Shape& matrix = pass.matrix.shape;
    const std::vector<i32> sources = pass.layout.sources(shape);
    std::vector<i8> ordered(i64{shape.out_channels} * matrix.depth);
    unpack_weights(pass.matrix, ordered.data(), {true, matrix.depth});
    for (i64 j = 0; j < shape.out_channels; ++j) {
      for (i64 k = 0; k < matrix.depth; ++k) {
        if (sources[k] >= 0) to[j * shape.depth() + sources[k]] = ordered[j * matrix.depth + k];
      }
    }
  }
}

}  // namespace briskgemm::detail
