#include "kernel/portable/kernel.h"

#include "briskgemm/detail/half.h"
#include "kernel/portable/epilogue.h"
#include "simd/words.h"

namespace briskgemm {
namespace {

using Words = Vector<i16>;
using Dwords = Vector<u32>;

constexpr int kVectors = kPanelColumns / kLanes;
// Eight vectors of sums fit the registers of every CPU.
constexpr int kTileRows = kVectors == 4 ? 2 : 4;

Dwords dot(BytePairs a, BytePairs b) {
  return as<Dwords>(add_pair_products(a.even, b.even) + add_pair_products(a.odd, b.odd));
}

Line<u32> to_line(const Dwords (&vectors)[kVectors]) {
  Line<u32> line;
  for (int v = 0; v < kVectors; ++v) store(&line[v * kLanes], vectors[v]);
  return line;
}

// The products with integer weights.
template <int kRows>
class IntegerTile {
 public:
  explicit IntegerTile(const Tile& tile) : tile_(tile), args_(tile.args), b_(tile.b()) {}

  [[gnu::always_inline]] void run() {
    const Reading reading = tile_.key.access.reading;
    if (slides(reading)) {
      slide();
    } else {
      for (const Tap* tap = args_.taps; tap != args_.taps_end; ++tap) {
        if (has_own_lanes(reading)) {
          own_lanes(*tap);
        } else {
          shared_run(*tap);
        }
      }
    }
    for (int i = 0; i < kRows; ++i) {
      finish_integers(tile_, i, to_line(sums_[i]), to_line(lane_sums_[i]));
    }
  }

 private:
  // read(row, vector) gives a step of A.
  template <class Read>
  [[gnu::always_inline]] void step(Read read) {
    for (int v = 0; v < kVectors; ++v) {
      const BytePairs weights = signed_pairs(b_ + v * kVectorBytes);
      for (int i = 0; i < kRows; ++i) sums_[i][v] += dot(read(i, v), weights);
    }
    b_ += kPanelStepBytes;
  }

  [[gnu::always_inline]] void shared_run(const Tap& tap) {
    b_ += i64{tap.skipped_steps} * kPanelStepBytes;
    const u8* rows[kRows];
    for (int i = 0; i < kRows; ++i) rows[i] = tile_.a(i) + tap.offset;
    const auto word = [&](int i, i64 at) { return load<u32>(rows[i] + at); };
    const i64 bytes = args_.run_bytes;

    if (tile_.key.access.dot == Dot::kWords) {
      for (i64 k = 0; k < bytes; k += a_step_bytes(Dot::kWords), b_ += kPanelStepBytes) {
        for (int v = 0; v < kVectors; ++v) {
          const auto weights = load<Words>(b_ + v * kVectorBytes);
          for (int i = 0; i < kRows; ++i) {
            sums_[i][v] += add_word_products(as<Words>(splat(word(i, k))), weights);
          }
        }
      }
      return;
    }
    if (tile_.key.access.dot == Dot::kWidened || tile_.key.access.dot == Dot::kCrossed) {
      for (i64 k = 0; k < bytes; k += a_step_bytes(Dot::kWidened)) {
        step([&](int i, int) {
          return BytePairs{as<Words>(splat(word(i, k))), as<Words>(splat(word(i, k + 4)))};
        });
      }
      return;
    }
    if (tile_.key.access.dot == Dot::kFolded) return folded_run(rows);
    for (i64 k = 0; k + kStepDepth <= bytes; k += kStepDepth) {
      step([&](int i, int) { return unsigned_pairs(splat(word(i, k))); });
    }
    if (const int tail = static_cast<int>(bytes % kStepDepth); tail != 0) {
      const int shift = 8 * (kStepDepth - tail);
      step([&](int i, int) { return unsigned_pairs(splat(word(i, bytes - kStepDepth) >> shift)); });
    }
  }

  // It unfolds A, so there is no excess.
  [[gnu::always_inline]] void folded_run(const u8* const (&rows)[kRows]) {
    for (i64 k = 0; k < args_.run_bytes; k += a_step_bytes(Dot::kFolded)) {
      step([&](int i, int) {
        const auto distances = as<Vector<u8>>(splat(load<u32>(rows[i] + k)));
        const auto flips = as<Vector<u8>>(splat(load<u32>(rows[i] + k + kStepDepth)));
        return unsigned_pairs((distances ^ flips) - flips + 128);
      });
    }
  }

  [[gnu::always_inline]] void own_lanes(const Tap& tap) {
    const bool summed = tile_.key.access.reading == Reading::kOwnLaneSummed;
    step([&](int i, int v) {
      const BytePairs a = unsigned_pairs(load<Dwords>(tile_.a(i) + tap.offset + v * kVectorBytes));
      if (summed) lane_sums_[i][v] += dot(a, unsigned_pairs(splat(tap.mask)));
      return a;
    });
  }

  // The channels that row i reads in one column of the filter.
  Line<u8> pixel(int i, const Tap& line, int filter_column) const {
    const SlidingArgs& sliding = args_.sliding;
    const i64 along = args_.a_rows[tile_.row + i] + filter_column * sliding.column_bytes;
    Line<u8> bytes;
    if (along < 0 || along >= sliding.line_bytes) {
      set_each(bytes, [&](int) { return static_cast<u8>(sliding.padding_bytes); });
      return bytes;
    }
    // A line of padding lies outside the image, so this adds addresses and not pointers.
    const auto address = reinterpret_cast<std::uintptr_t>(args_.a) + tile_.a_offset + line.offset;
    bytes = tile_.read<u8>(reinterpret_cast<const u8*>(address + along));
    const u8 flip = tile_.key.access.signed_image ? 0x80 : 0;
    set_each(bytes, [&](int j) { return static_cast<u8>(bytes[j] ^ flip); });
    return bytes;
  }

  [[gnu::always_inline]] void slide() {
    const AccessKey access = tile_.key.access;
    const bool depthwise = access.reading == Reading::kSlidingRows;
    const int group_steps = 1 << access.group_shift;
    const i64 lines = args_.taps_end - args_.taps + access.last_lines;
    for (i64 line = 0; line < lines; line += depthwise ? kStepDepth : 1) {
      for (int column = 0; column < access.filter_columns; ++column) {
        for (int group_step = 0; group_step < group_steps; ++group_step) {
          Line<u32> steps[kRows];
          for (int i = 0; i < kRows; ++i) {
            steps[i] = depthwise ? step_of_lines(i, args_.taps + line, lines - line, column)
                                 : step_of_group(i, args_.taps[line], column, group_step);
          }
          step([&](int i, int v) {
            const BytePairs a = unsigned_pairs(load<Dwords>(&steps[i][v * kLanes]));
            lane_sums_[i][v] += dot(a, unsigned_pairs(splat(u32{0x01010101})));
            return a;
          });
        }
      }
    }
  }

  [[gnu::noinline]] Line<u32> step_of_lines(int i, const Tap* lines, i64 count, int column) const {
    Line<u32> steps{};
    for (int line = 0; line < lesser<i64>(count, kStepDepth); ++line) {
      const Line<u8> bytes = pixel(i, lines[line], column);
      set_each(steps, [&](int j) { return steps[j] | u32{bytes[j]} << 8 * line; });
    }
    return steps;
  }

  [[gnu::noinline]] Line<u32> step_of_group(int i, const Tap& line, int column, int index) const {
    const Line<u8> bytes = pixel(i, line, column);
    const int channels = kStepDepth << tile_.key.access.group_shift;
    Line<u32> steps;
    set_each(steps, [&](int j) { return load<u32>(&bytes[(j & -channels) + index * kStepDepth]); });
    return steps;
  }

  const Tile& tile_;
  const KernelArgs& args_;
  const u8* b_;
  Dwords sums_[kRows][kVectors] = {};
  Dwords lane_sums_[kRows][kVectors] = {};
};

Line<float> load_floats(Dot format, const u8* from) {
  if (format == Dot::kFloat32) return load<Line<float>>(from);
  const auto bits = load<Line<u16>>(from);
  Line<float> floats;
  if (format == Dot::kFloat16) {
    set_each(floats, [&](int j) { return detail::from_half(bits[j]); });
  } else {
    set_each(floats, [&](int j) { return detail::from_bfloat16(bits[j]); });
  }
  return floats;
}

Line<float> gather_step(const Tile& tile, i64 step) {
  const u8* const first = tile.args.b + step * sizeof(float);
  Line<float> floats;
  set_each(floats, [&](int j) {
    return load<float>(first + (tile.panel_column + j) * tile.args.b_stride_bytes);
  });
  return floats;
}

Line<float> first_floats(const Tile& tile, int row) {
  Line<float> sums{};
  if (tile.key.tile.partial) {
    sums = tile.partial<float>(row);
    LineMath::multiply(&sums, &sums, tile.args.partial_scale);
  } else if (tile.key.tile.starts) {
    sums = tile.constants(static_cast<const float*>(tile.args.epilogue->starts));
  }
  return sums;
}

template <int kRows>
void float_tile(const Tile& tile) {
  const KernelArgs& args = tile.args;
  Line<float> sums[kRows];
  for (int i = 0; i < kRows; ++i) sums[i] = first_floats(tile, i);
  const u8* const b = tile.b();
  const i64 step_bytes = tile.b_step_bytes();
  i64 step = 0;
  for (const Tap* tap = args.taps; tap != args.taps_end; ++tap) {
    for (i64 k = tap->offset; k < tap->offset + args.run_bytes; k += sizeof(float), ++step) {
      Line<float> weights = tile.key.access.panels == Panels::kPlainColumns
                                ? gather_step(tile, step)
                                : load_floats(tile.key.access.dot, b + step * step_bytes);
      for (int i = 0; i < kRows; ++i) {
        LineMath::add_product(&sums[i], &weights, load<float>(tile.a(i) + k));
      }
    }
  }
  for (int i = 0; i < kRows; ++i) finish_floats(tile, i, sums[i]);
}

// The exact sums of one chunk's codes times the signed bytes at rows[i].
template <int kRows>
[[gnu::always_inline]] inline void multiply_chunk(const u8* const (&rows)[kRows], const u8* codes,
                                                  int bits, Dwords (&sums)[kRows][kVectors]) {
  for (int step = 0; step < kChunkSteps; ++step) {
    BytePairs a[kRows];
    for (int i = 0; i < kRows; ++i) {
      const Dwords four = splat(load<u32>(rows[i] + step * kStepDepth));
      a[i] = signed_pairs(reinterpret_cast<const u8*>(&four));
    }
    for (int v = 0; v < kVectors; ++v) {
      auto bytes = load<Dwords>(codes + step * bits / 8 * kCodeRowBytes + v * kVectorBytes);
      if (bits == 4) bytes = bytes >> step % 2 * 4 & 0x0f0f0f0f;
      for (int i = 0; i < kRows; ++i) sums[i][v] += dot(a[i], unsigned_pairs(bytes));
    }
  }
}

template <int kRows>
void block_tile(const Tile& tile) {
  const KernelArgs& args = tile.args;
  const BlockFormat format = block_format(tile.key.access);
  const int column = tile.column_in_panel();
  const u8* b = tile.panel();
  Line<float> totals[kRows];
  for (int i = 0; i < kRows; ++i) totals[i] = first_floats(tile, i);
  Line<float> scales{};
  Line<i32> start_factors{};
  for (i64 chunk = 0; chunk * kChunkDepth < args.run_bytes; ++chunk) {
    if (chunk % args.block_chunks == 0) {
      scales = load_floats(format.float_scales ? Dot::kFloat32 : Dot::kFloat16,
                           b + column * format.scale_bytes());
      set_each(start_factors, [&](int j) {
        if (!format.zero_points) return 1;
        return load<i16>(b + format.zero_points_offset() + (column + j) * 2) + format.code_offset();
      });
      b += format.header_bytes();
    }
    const u8* rows[kRows];
    for (int i = 0; i < kRows; ++i) rows[i] = tile.a(i) + chunk * kChunkDepth;
    Dwords sums[kRows][kVectors] = {};
    multiply_chunk(rows, b + column * kStepDepth, format.bits(), sums);
    b += format.chunk_bytes();

    for (int i = 0; i < kRows; ++i) {
      const auto own =
          load<ChunkScale>(tile.a(i) + args.chunk_scales_offset + chunk * sizeof(ChunkScale));
      const Line<u32> x = to_line(sums[i]);
      Line<float> terms;
      set_each(terms, [&](int j) {
        // It may wrap in a chunk that holds a NaN, whose scale is NaN too.
        const u32 sum = x[j] + static_cast<u32>(own.start) * static_cast<u32>(start_factors[j]);
        return static_cast<float>(static_cast<i32>(sum)) * own.scale;
      });
      LineMath::add_product(&totals[i], &terms, &scales);
    }
  }
  for (int i = 0; i < kRows; ++i) finish_floats(tile, i, totals[i]);
}

// Runs as many tiles of kRows as there are from tile.row on, and moves it past them.
template <int kRows>
void run_tiles(Tile& tile, i64 rows) {
  const Dot dot = tile.key.access.dot;
  for (; tile.row + kRows <= rows; tile.row += kRows) {
    if (has_blocks(dot)) {
      block_tile<kRows>(tile);
    } else if (traits(dot).float_sums) {
      float_tile<kRows>(tile);
    } else {
      IntegerTile<kRows>(tile).run();
    }
  }
}

BRISKGEMM_KERNEL_CONVENTION void run_kernel(KernelArgs& args, const Launch& launch) {
  const i64 width = launch.block_columns;
  for (i64 block = 0; block < launch.blocks; ++block) {
    for (i64 done = 0; done < width; done += kPanelColumns) {
      const i64 column = launch.first_column + block * width + done;
      Tile tile{.args = args,
                .key = launch.key,
                .row = 0,
                .column = column,
                .panel_column = launch.first_column + block * round_up(width, kPanelColumns) + done,
                .columns = static_cast<int>(lesser<i64>(kPanelColumns, width - done)),
                .a_offset = block * launch.a_block_bytes +
                            column * a_column_bytes(launch.key.access.reading)};
      run_tiles<kTileRows>(tile, launch.rows);
      run_tiles<1>(tile, launch.rows);
    }
  }
}

}  // namespace

const PortableKernel PortableKernel::BRISKGEMM_SIMD = {run_kernel};

}  // namespace briskgemm
