#include "pack/bytes.h"

#include <utility>

#include "simd/byte_sums.h"
#include "simd/shuffle.h"
#include "simd/words.h"

namespace briskgemm {
namespace {

using Bytes = Vector<u8>;
using Words = Vector<i16>;
using Qwords = Vector<u64>;

// read(i) gives kWidth bytes of run i.
template <int kWidth, class Read>
[[gnu::always_inline]] inline void interleave_vector(Read read, u8* to) {
  using V = Vector<u32, kWidth / 4>;
  V runs[4];
  for (int i = 0; i < 4; ++i) {
    // Moves each dword to the 128-bit lane that the unpacks will leave it in.
    const V run = as<V>(read(i));
    runs[i] = shuffle(run, run, [](int at) { return at % 4 * (kWidth / 16) + at / 4; });
  }
  const V low01 = unpack<u8, 0>(runs[0], runs[1]);
  const V high01 = unpack<u8, 1>(runs[0], runs[1]);
  const V low23 = unpack<u8, 0>(runs[2], runs[3]);
  const V high23 = unpack<u8, 1>(runs[2], runs[3]);
  store(to, unpack<u16, 0>(low01, low23));
  store(to + kWidth, unpack<u16, 1>(low01, low23));
  store(to + 2 * kWidth, unpack<u16, 0>(high01, high23));
  store(to + 3 * kWidth, unpack<u16, 1>(high01, high23));
}

// Interleaves whole pieces of kWidth bytes from `done` on, and then narrower ones. Returns how far
// that got.
template <int kWidth>
[[gnu::always_inline]] inline i64 interleave_pieces(const u8* const (&in)[kStepDepth], i64 done,
                                                    i64 width, u8* to) {
  for (; done + kWidth <= width; done += kWidth) {
    interleave_vector<kWidth>([&](int i) { return load<Vector<u8, kWidth>>(in[i] + done); },
                              to + kStepDepth * done);
  }
  if constexpr (kWidth > 16) {
    if (done < width) return interleave_pieces<kWidth / 2>(in, done, width, to);
  }
  return done;
}

void interleave_runs(const FourRuns& runs, u8* to, i64 to_pitch) {
  const FourRuns from = runs;  // A copy, which stores of bytes can't alias.
  for (i64 run = 0; run < from.count; ++run, to += to_pitch) {
    const u8* in[kStepDepth];
    for (int i = 0; i < kStepDepth; ++i) in[i] = from.data[i] + run * from.pitch[i];
    const i64 done = interleave_pieces<kVectorBytes>(in, 0, from.width, to);
    if (done == from.width) continue;
    interleave_vector<16>(
        [&](int i) { return load_first<Vector<u8, 16>>(in[i] + done, from.width - done); },
        to + kStepDepth * done);
  }
}

void fill_runs(u8* to, i64 count, i64 width, i64 pitch, u8 value) {
  if (width == pitch) {
    width *= count;
    count = 1;
  }
  const Bytes values = splat(value);
  for (i64 run = 0; run < count; ++run, to += pitch) {
    i64 k = 0;
    for (; k + kVectorBytes <= width; k += kVectorBytes) store(to + k, values);
    if (k < width) store_first(to + k, values, width - k);
  }
}

void copy_runs(const ByteRuns& runs, u8* to, i64 to_pitch, u8 flip) {
  const ByteRuns from = runs;
  const Bytes flips = splat(flip);
  for (i64 run = 0; run < from.count; ++run, to += to_pitch) {
    const u8* in = from.data + run * from.pitch;
    if (from.width < kVectorBytes) {
      // Without masks, a partial vector goes through memory anyway.
      if (kVectorBytes < 64 && flip == 0) {
        copy_few(to, in, from.width);
      } else {
        store_first(to, load_first<Bytes>(in, from.width) ^ flips, from.width);
      }
      continue;
    }
    const i64 last = from.width - kVectorBytes;
    const Bytes end = load<Bytes>(in + last);  // Read first, so that `to` may be `from`.
    for (i64 k = 0; k < last; k += kVectorBytes) store(to + k, load<Bytes>(in + k) ^ flips);
    store(to + last, end ^ flips);
  }
}

void widen_runs(const ByteRuns& runs, u8* to, i64 to_pitch) {
  using Steps = Vector<u32, kLanes / 2>;
  const ByteRuns from = runs;
  const auto widened = [](Steps steps) {
    const auto wide = __builtin_convertvector(steps, Qwords);
    return (wide | wide << 24) & 0x00ff00ff00ff00ff;
  };
  const i64 tail = from.width % sizeof(Steps);
  const i64 whole = from.width - tail;
  const Bytes tail_bytes = first_bytes(tail);
  const auto in_tail = load<Steps>(&tail_bytes);
  // Where no gap lies between the runs, a tail can be read together with what follows it.
  const i64 gapless_bytes =
      from.pitch <= from.width ? (from.count - 1) * from.pitch + from.width : 0;
  for (i64 run = 0; run < from.count; ++run, to += to_pitch) {
    const u8* in = from.data + run * from.pitch;
    for (i64 k = 0; k < whole; k += sizeof(Steps)) store(to + 2 * k, widened(load<Steps>(in + k)));
    if (tail == 0) continue;
    const bool may_read_on = run * from.pitch + whole + i64{sizeof(Steps)} <= gapless_bytes;
    const Steps last =
        may_read_on ? load<Steps>(in + whole) & in_tail : load_first<Steps>(in + whole, tail);
    store(to + 2 * whole, widened(last));
  }
}

void copy_runs_to_panels(const ByteRuns& runs, u8* to, i64 panel_bytes) {
  const ByteRuns from = runs;
  const i64 whole = from.width & -kPanelStepBytes;
  for (i64 run = 0; run < from.count; ++run) {
    const u8* in = from.data + run * from.pitch;
    u8* out = to + run * kPanelStepBytes;
    for (i64 k = 0; k < whole; k += kPanelStepBytes, out += panel_bytes) {
      std::memcpy(out, in + k, kPanelStepBytes);
    }
    if (whole == from.width) continue;
    for (i64 lane = 0; lane < kPanelStepBytes; lane += kVectorBytes) {
      const i64 bytes = lesser<i64>(from.width - whole - lane, kVectorBytes);
      store(out + lane, bytes > 0 ? load_first<Bytes>(in + whole + lane, bytes) : Bytes{});
    }
  }
}

// Of words that are not negative.
i32 largest_word(Words words) {
  const Ints ints = greater(as<Ints>(words) >> 16, as<Ints>(words) & 0xffff);
  return reduce(ints, [](auto a, auto b) { return greater(a, b); });
}

u8 largest_byte(const ByteRuns& from, u8 enough) {
  constexpr i64 kBetweenLooks = 2048;
  Bytes most[2] = {};
  const auto largest_so_far = [&] {
    const BytePairs bytes = unsigned_pairs(greater(most[0], most[1]));
    return static_cast<u8>(largest_word(greater(bytes.even, bytes.odd)));
  };
  i64 unseen = kBetweenLooks;
  for (i64 run = 0; run < from.count; ++run) {
    for (i64 start = 0; start < from.width; start += kBetweenLooks) {
      const u8* in = from.data + run * from.pitch;
      const i64 end = lesser(start + kBetweenLooks, from.width);
      i64 k = start;
      for (; k + 2 * kVectorBytes <= end; k += 2 * kVectorBytes) {
        most[0] = greater(most[0], load<Bytes>(in + k));
        most[1] = greater(most[1], load<Bytes>(in + k + kVectorBytes));
      }
      for (; k < end; k += kVectorBytes) {
        const Bytes last = end < kVectorBytes ? load_first<Bytes>(in, end)
                                              : load<Bytes>(in + lesser(k, end - kVectorBytes));
        most[0] = greater(most[0], last);
      }
      unseen += end - start;
      if (unseen < kBetweenLooks) continue;
      if (largest_so_far() > enough) return largest_so_far();
      unseen = 0;
    }
  }
  return largest_so_far();
}

// Short runs would leave most of a vector idle, so here each row has eight bytes of one.
void sum_short_runs(const u8* a, const i64* rows, i64 count, const Tap* taps, const Tap* taps_end,
                    i64 width, i32* sums) {
  constexpr int kRows = kVectorBytes / sizeof(u64);
  // A last, partial step is read as kernels read it: together with earlier bytes, if there are any.
  const int tail = static_cast<int>(width % kStepDepth);
  const i64 tail_start = greater<i64>(width - kStepDepth, 0);
  const u32 tail_mask = width > kStepDepth ? ~(~0U >> 8 * tail) : ~(~0U << 8 * tail);
  for (i64 first = 0; first < count; first += kRows) {
    const u8* in[kRows];
    for (int i = 0; i < kRows; ++i) in[i] = a + rows[lesser(first + i, count - 1)];
    Ints sum{};
    const auto add = [&]<class Piece>(Piece /*type*/, i64 offset, u32 kept) {
      const Qwords pieces = [&]<int... kRow>(std::integer_sequence<int, kRow...>) {
        return Qwords{load<Piece>(in[kRow] + offset)...};
      }(std::make_integer_sequence<int, kRows>());
      sum += byte_sums(as<Bytes>(pieces) & as<Bytes>(splat(kept)));
    };
    for (const Tap* tap = taps; tap != taps_end; ++tap) {
      const u32 kept = tap->mask * 255;
      i64 k = 0;
      for (; k + i64{sizeof(u64)} <= width; k += sizeof(u64)) add(u64{}, tap->offset + k, kept);
      if (k + kStepDepth <= width) add(u32{}, tap->offset + k, kept);
      if (tail != 0) add(u32{}, tap->offset + tail_start, tail_mask);
    }
    for (i64 i = 0; i < lesser<i64>(kRows, count - first); ++i) {
      sums[first + i] = sum[2 * i] + sum[2 * i + 1];
    }
  }
}

void sum_byte_rows(const u8* a, const i64* rows, i64 count, const Tap* taps, const Tap* taps_end,
                   i64 width, i32* sums) {
  if (width < 32) return sum_short_runs(a, rows, count, taps, taps_end, width, sums);
  const i64 tail = width % kVectorBytes;
  const Bytes in_tail = ~first_bytes(kVectorBytes - tail);
  for (i64 i = 0; i < count; ++i) {
    Ints sum{};
    for (const Tap* tap = taps; tap != taps_end; ++tap) {
      const u8* in = a + rows[i] + tap->offset;
      const Bytes kept = as<Bytes>(splat(tap->mask * 255));
      for (i64 k = 0; k < width - tail; k += kVectorBytes) {
        sum += byte_sums(load<Bytes>(in + k) & kept);
      }
      // A run with a mask is whole steps, so the mask also fits the vector that ends with it.
      if (width < kVectorBytes) {
        sum += byte_sums(load_first<Bytes>(in, width) & kept);
      } else if (tail != 0) {
        sum += byte_sums(load<Bytes>(in + width - kVectorBytes) & kept & in_tail);
      }
    }
    sums[i] = reduce(sum, [](auto x, auto y) { return x + y; });
  }
}

void cross_word_rows(const u8* a, const i64* rows, i64 count, const Tap* taps, const Tap* taps_end,
                     i64 width, i32* crossings) {
  const auto in_tail = as<Qwords>(~first_bytes(kVectorBytes - width % kVectorBytes));
  for (i64 i = 0; i < count; ++i) {
    Vector<u32> sum{};
    // The shift puts each step's odd pair under its even one, and zeros under the odd one.
    const auto add = [&](Qwords steps) {
      sum += add_word_products(as<Words>(steps), as<Words>(steps >> 32));
    };
    for (const Tap* tap = taps; tap != taps_end; ++tap) {
      const u8* in = a + rows[i] + tap->offset;
      i64 k = 0;
      for (; k + kVectorBytes <= width; k += kVectorBytes) add(load<Qwords>(in + k));
      if (k == 0) {
        for (; k < width; k += sizeof(u64)) add(Qwords{load<u64>(in + k)});
      } else if (k < width) {
        add(load<Qwords>(in + width - kVectorBytes) & in_tail);
      }
    }
    crossings[i] = reduce(as<Ints>(sum), [](auto x, auto y) { return x + y; });
  }
}

struct LaneSums {
  Words positive, negative;
};

// The sums over 2^kLevel steps from `step` on; records them, and those of their halves, in `most`.
template <int kLevel>
[[gnu::always_inline]] inline LaneSums bound_burst(const u8* lanes, i64 step, i64 steps,
                                                   LaneSums (&most)[4]) {
  LaneSums sums;
  if constexpr (kLevel == 0) {
    const BytePairs pair =
        step < steps ? signed_pairs(lanes + step * kPanelStepBytes) : BytePairs{};
    sums.positive = greater(pair.even, Words{}) + greater(pair.odd, Words{});
    sums.negative = sums.positive - pair.even - pair.odd;
  } else {
    const LaneSums first = bound_burst<kLevel - 1>(lanes, step, steps, most);
    const LaneSums second = bound_burst<kLevel - 1>(lanes, step + (1 << kLevel) / 2, steps, most);
    sums = {first.positive + second.positive, first.negative + second.negative};
  }
  most[kLevel] = {greater(most[kLevel].positive, sums.positive),
                  greater(most[kLevel].negative, sums.negative)};
  return sums;
}

void bound_panel_lanes(const u8* panel, i64 steps, i32 (&sums)[4][2]) {
  LaneSums most[4] = {};
  for (int lane = 0; lane < kPanelStepBytes; lane += kVectorBytes) {
    for (i64 step = 0; step < steps; step += 8) bound_burst<3>(panel + lane, step, steps, most);
  }
  for (int level = 0; level < 4; ++level) {
    sums[level][0] = greater(sums[level][0], largest_word(most[level].positive));
    sums[level][1] = greater(sums[level][1], largest_word(most[level].negative));
  }
}

}  // namespace

const ByteOps ByteOps::BRISKGEMM_SIMD = {.fill = fill_runs,
                                         .copy = copy_runs,
                                         .copy_to_panels = copy_runs_to_panels,
                                         .interleave = interleave_runs,
                                         .widen = widen_runs,
                                         .largest = largest_byte,
                                         .sum_rows = sum_byte_rows,
                                         .cross_rows = cross_word_rows,
                                         .bound_lanes = bound_panel_lanes};

}  // namespace briskgemm
