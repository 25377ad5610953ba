#include "kernel/portable/kernel.h"

#include "fbgemm/FloatConversion.h"
#include "simd/vector.h"

namespace briskgemm {
namespace {

using Words = Vector<i16>;
using Dwords = Vector<u32>;

constexpr int kVectors = kPanelColumns / kLanes;
// Eight vectors of sums fit the registers of every CPU.
constexpr int kTileRows = kVectors == 4 ? 2 : 4;

// One panel of a few rows.
struct Tile {
  const KernelArgs& args;
  KernelKey key;
  i64 row;
  int column;  // Within the block.
  int columns;

  const ColumnPanel& constants() const { return args.columns[column / kPanelColumns]; }
  const u8* a(int i) const { return args.a + args.a_rows[row + i]; }
  const u8* b() const {
    const int width = panel_columns(key);
    return args.b + column / width * args.panel_bytes + column % width * weight_bytes(key.dot);
  }
  u8* c(int i) const { return args.c + args.c_rows[row + i] + column * output_bytes(key.output); }
  const u8* partial(int i) const {
    return args.partial + (row + i) * args.partial_row_bytes + column * sizeof(i32);
  }
};

// Applies the float part of the epilogue to one row, and stores it.
void finish(const Tile& tile, int i, float (&y)[kPanelColumns]) {
  const KernelArgs& args = tile.args;
  const KernelKey key = tile.key;
  const bool to_float = key.output == Output::kFloat;
  const int sign_bit = key.output == Output::kInt8 ? 0x80 : 0;
  for (int j = 0; key.residual && j < tile.columns; ++j) {
    const u8* residual = tile.c(i) + args.residual_offset;
    if (to_float) {
      y[j] += load<float>(residual + j * sizeof(float));
    } else {
      const i32 centred = (residual[j] ^ sign_bit) - sign_bit - args.residual_zero_point;
      y[j] = __builtin_fmaf(static_cast<float>(centred), args.residual_scale, y[j]);
    }
  }
  for (int j = 0; key.gelu && j < kPanelColumns; ++j) {
    const float t = lesser(__builtin_fabsf(y[j]), kGeluReach);
    float p = 0;
    for (const float coefficient : kGeluPolynomial) p = __builtin_fmaf(p, t, coefficient);
    for (int squaring = 0; squaring < 3; ++squaring) p *= p;
    y[j] = __builtin_fmaf(-t, p, greater(0.0F, y[j]));
    if (!to_float) y[j] *= args.after_gelu_scale;
  }
  if (to_float) {
    for (int j = 0; key.bounds != Bounds::kNone && j < kPanelColumns; ++j) {
      y[j] = lesser(args.max, greater(args.min, y[j]));
    }
    return copy_few(tile.c(i), y, tile.columns * sizeof(float));
  }
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves no bits for a fraction.
  const i32 zero_point = static_cast<i16>(args.zero_point_words);
  const i32 min = args.min_bytes & 0xff, max = args.max_bytes & 0xff;
  u8 bytes[kPanelColumns];
  for (int j = 0; j < kPanelColumns; ++j) {
    const float capped = lesser(greater(y[j], -kConversionCap), kConversionCap);
    const i32 level = static_cast<i32>(capped + kRounder - kRounder) + zero_point;
    bytes[j] = lesser(greater(level, min), max) ^ sign_bit;
  }
  copy_few<kPanelColumns / 2>(tile.c(i), bytes, tile.columns);
}

void finish_integers(const Tile& tile, int i, const Dwords* products, const Dwords* lane_sums) {
  const KernelKey key = tile.key;
  u32 x[kPanelColumns] = {}, terms[kPanelColumns];
  if (key.partial) copy_few(x, tile.partial(i), tile.columns * sizeof(i32));
  std::memcpy(terms, products, sizeof terms);
  for (int j = 0; j < kPanelColumns; ++j) x[j] += terms[j];
  for (int j = 0; key.starts && j < kPanelColumns; ++j) x[j] += tile.constants().start[j];
  if (key.row_terms) {
    if (key.reading == Reading::kOwnLaneSummed) {
      std::memcpy(terms, lane_sums, sizeof terms);
    } else {
      for (u32& term : terms) term = tile.args.row_terms[tile.row + i];
    }
    for (int j = 0; j < kPanelColumns; ++j) x[j] -= terms[j] * tile.constants().factor[j];
  }
  if (key.output == Output::kInt32) return copy_few(tile.c(i), x, tile.columns * sizeof(i32));

  const ColumnPanel& constants = tile.constants();
  float y[kPanelColumns];
  const auto each = [&](auto update) {
    for (int j = 0; j < kPanelColumns; ++j) y[j] = update(j);
  };
  each([&](int j) { return static_cast<float>(static_cast<i32>(x[j])); });
  if (key.row_scales) each([&](int j) { return y[j] * tile.args.row_scales[tile.row + i]; });
  if (key.bias == Bias::kAdded) each([&](int j) { return y[j] + constants.bias[j]; });
  if (key.bias == Bias::kScaled) {
    each([&](int j) { return __builtin_fmaf(constants.bias[j], constants.bias_scale[j], y[j]); });
  }
  if (key.output == Output::kFloat) {
    each([&](int j) { return __builtin_fmaf(y[j], constants.scale[j], constants.bias[j]); });
  } else {
    each([&](int j) { return y[j] * constants.scale[j]; });
  }
  finish(tile, i, y);
}

Dwords dot(BytePairs a, BytePairs b) {
  return as<Dwords>(add_pair_products(a.even, b.even) + add_pair_products(a.odd, b.odd));
}

template <int kRows>
void integer_tile(const Tile& tile) {
  const KernelArgs& args = tile.args;
  Dwords sums[kRows][kVectors] = {}, lane_sums[kRows][kVectors] = {};
  const u8* b = tile.b();
  const u8* rows[kRows] = {};
  for (int i = 0; i < kRows && args.taps != args.taps_end; ++i) rows[i] = tile.a(i);
  // read(row, vector) gives a step of A.
  const auto step = [&](auto read) {
    for (int v = 0; v < kVectors; ++v) {
      const BytePairs weights = signed_pairs(b + v * kVectorBytes);
      for (int i = 0; i < kRows; ++i) sums[i][v] += dot(read(i, v), weights);
    }
    b += panel_step_bytes(tile.key);
  };
  const auto word = [&](int i, i64 at) { return load<u32>(rows[i] + at); };
  for (const Tap* tap = args.taps; tap != args.taps_end; ++tap) {
    const i64 end = tap->offset + args.run_bytes;
    b += i64{tap->skipped_steps} * panel_step_bytes(tile.key);
    if (tile.key.reading != Reading::kShared) {
      step([&](int i, int v) {
        const i64 at = tap->offset + (tile.column + v * kLanes) * kStepDepth;
        const BytePairs a = unsigned_pairs(load<Dwords>(rows[i] + at));
        if (tile.key.row_terms) lane_sums[i][v] += dot(a, unsigned_pairs(splat(tap->mask)));
        return a;
      });
    } else if (tile.key.dot == Dot::kWidened) {
      for (i64 k = tap->offset; k < end; k += 2 * kStepDepth) {
        step([&](int i, int) {
          return BytePairs{as<Words>(splat(word(i, k))), as<Words>(splat(word(i, k + 4)))};
        });
      }
    } else {
      for (i64 k = tap->offset; k < end; k += kStepDepth) {
        step([&](int i, int) { return unsigned_pairs(splat(word(i, k))); });
      }
      if (const i64 shift = args.tail_shift) {
        step([&](int i, int) { return unsigned_pairs(splat(word(i, end - shift / 8) >> shift)); });
      }
    }
  }
  for (int i = 0; i < kRows; ++i) {
    Dwords products[kVectors];
    for (int v = 0; v < kVectors; ++v) products[v] = sums[i][v];
    finish_integers(tile, i, products, lane_sums[i]);
  }
}

void load_weights(Dot dot, const u8* b, float (&weights)[kPanelColumns]) {
  if (dot == Dot::kFloat32) return void(std::memcpy(weights, b, sizeof weights));
  u16 bits[kPanelColumns];
  std::memcpy(bits, b, sizeof bits);
  if (dot == Dot::kFloat16) {
    for (int j = 0; j < kPanelColumns; ++j) weights[j] = fbgemm::cpu_half2float(bits[j]);
  } else {
    for (int j = 0; j < kPanelColumns; ++j) weights[j] = fbgemm::cpu_bf162float(bits[j]);
  }
}

template <int kRows>
void float_tile(const Tile& tile) {
  const KernelArgs& args = tile.args;
  float sums[kRows][kPanelColumns] = {};
  for (int i = 0; i < kRows; ++i) {
    if (tile.key.starts) std::memcpy(sums[i], tile.constants().start, sizeof sums[i]);
    if (!tile.key.partial) continue;
    copy_few(sums[i], tile.partial(i), tile.columns * sizeof(float));
    for (float& sum : sums[i]) sum *= args.beta;
  }
  const u8* b = tile.b();
  for (const Tap* tap = args.taps; tap != args.taps_end; ++tap) {
    for (i64 k = tap->offset; k < tap->offset + args.run_bytes; k += sizeof(float)) {
      float weights[kPanelColumns];
      load_weights(tile.key.dot, b, weights);
      b += panel_step_bytes(tile.key);
      for (int i = 0; i < kRows; ++i) {
        const auto a = load<float>(tile.a(i) + k);
        for (int j = 0; j < kPanelColumns; ++j)
          sums[i][j] = __builtin_fmaf(a, weights[j], sums[i][j]);
      }
    }
  }
  for (int i = 0; i < kRows; ++i) finish(tile, i, sums[i]);
}

template <int kRows>
void tiles(Tile& tile) {
  for (; tile.row + kRows <= tile.args.rows; tile.row += kRows) {
    is_float(tile.key.dot) ? float_tile<kRows>(tile) : integer_tile<kRows>(tile);
  }
}

void run_kernel(KernelArgs* args, KernelKey key) {
  // The order of the panels is only a matter of speed.
  if (has_streams(key.fetch)) args->blocks *= tile_panels(key);
  const int columns = static_cast<int>(args->block_columns);
  for (; args->blocks > 0; --args->blocks) {
    for (int column = 0; column < columns; column += kPanelColumns) {
      Tile tile{*args, key, 0, column, lesser(kPanelColumns, columns - column)};
      tiles<kTileRows>(tile);
      tiles<1>(tile);
    }
    if (args->taps != args->taps_end) args->a += args->a_block_bytes;
    args->b += ceil_div(columns, panel_columns(key)) * args->panel_bytes;
    args->c += columns * output_bytes(key.output);
    if (key.partial) args->partial += columns * sizeof(i32);
    if (reads_columns(key)) args->columns += ceil_div(columns, kPanelColumns);
  }
}

}  // namespace

const PortableKernel PortableKernel::BRISKGEMM_SIMD = {run_kernel};

}  // namespace briskgemm
