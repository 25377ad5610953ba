#include "pack/bytes.h"

#include "simd/lanes.h"

namespace briskgemm {
namespace {

using Bytes = Vector<u8>;
using Words = Vector<i16>;
using Qwords = Vector<u64>;

template <class V, class Index>
V shuffle(V a, V b, Index /*index*/) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>)->V {
    return __builtin_shufflevector(a, b, Index{}(kLane)...);
  }
  (std::make_integer_sequence<int, kCountOf<V>>{});
}

// Alternates the elements of the lower or upper half of each 128-bit lane, as x86 unpacks.
template <class T, int kHalf, class V>
V unpack(V a, V b) {
  constexpr int kCount = sizeof(V) / sizeof(T), kPerLane = 16 / sizeof(T);
  using Elements = Vector<T, kCount>;
  return as<V>(shuffle(as<Elements>(a), as<Elements>(b), [](int i) {
    return i / kPerLane * kPerLane + kHalf * kPerLane / 2 + i % kPerLane / 2 + i % 2 * kCount;
  }));
}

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
  const V low01 = unpack<u8, 0>(runs[0], runs[1]), high01 = unpack<u8, 1>(runs[0], runs[1]);
  const V low23 = unpack<u8, 0>(runs[2], runs[3]), high23 = unpack<u8, 1>(runs[2], runs[3]);
  store(to, unpack<u16, 0>(low01, low23));
  store(to + kWidth, unpack<u16, 1>(low01, low23));
  store(to + 2 * kWidth, unpack<u16, 0>(high01, high23));
  store(to + 3 * kWidth, unpack<u16, 1>(high01, high23));
}

void interleave_runs(const FourRuns& runs, u8* to, i64 to_pitch) {
  const FourRuns from = runs;
  for (i64 run = 0; run < from.count; ++run, to += to_pitch) {
    const auto in = [&](int i) { return from.data[i] + run * from.pitch[i]; };
    i64 done = 0;
    const auto whole_vectors = [&]<int kWidth>() {
      for (; done + kWidth <= from.width; done += kWidth) {
        interleave_vector<kWidth>([&](int i) { return load<Vector<u8, kWidth>>(in(i) + done); },
                                  to + 4 * done);
      }
    };
    whole_vectors.template operator()<kVectorBytes>();
    if (done == from.width) continue;
    whole_vectors.template operator() < kVectorBytes<32 ? 16 : 32>();
    whole_vectors.template operator()<16>();
    if (done == from.width) continue;
    interleave_vector<16>(
        [&](int i) { return load_first<Vector<u8, 16>>(in(i) + done, from.width - done); },
        to + 4 * done);
  }
}

void spread_steps(const u8* from, i64 pixels, i64 from_pitch, const i32* sources, i64 count,
                  u8* to) {
  const i64 to_pitch = count * kStepDepth;
  for (i64 lane = 0; lane < count; lane += kLanes) {
    u8* out = to + lane * kStepDepth;
#ifdef __AVX2__
    // One permutation does it if a vector holds all the sources, best an aligned one.
    const i32 last = sources[lane + kLanes - 1];
    const i32 first = (last & -kLanes) <= sources[lane] ? last & -kLanes : sources[lane];
    if (last - first < kLanes) {
      const Ints order = load<Ints>(sources + lane) - first;
      const u8* in = from + first * kStepDepth;
#pragma GCC unroll 4
      for (i64 pixel = 0; pixel < pixels; ++pixel, in += from_pitch, out += to_pitch) {
#ifdef __AVX512F__
        store(out,
              _mm512_maskz_permutexvar_epi32(kAllLanes, as<__m512i>(order), load<__m512i>(in)));
#else
        store(out, _mm256_permutevar8x32_epi32(load<__m256i>(in), as<__m256i>(order)));
#endif
      }
      continue;
    }
#endif
    for (i64 pixel = 0; pixel < pixels; ++pixel, out += to_pitch) {
      for (int i = 0; i < kLanes; ++i) {
        store(out + i * kStepDepth,
              load<u32>(from + pixel * from_pitch + sources[lane + i] * kStepDepth));
      }
    }
  }
}

void fill_runs(u8* to, i64 count, i64 width, i64 pitch, u8 value) {
  if (width == pitch) width *= count, count = 1;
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
      kVectorBytes < 64 && flip == 0
          ? copy_few(to, in, from.width)
          : store_first(to, load_first<Bytes>(in, from.width) ^ flips, from.width);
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
  for (i64 run = 0; run < from.count; ++run, to += to_pitch) {
    const u8* in = from.data + run * from.pitch;
    i64 k = 0;
    for (; k + i64{sizeof(Steps)} <= from.width; k += sizeof(Steps)) {
      store(to + 2 * k, widened(load<Steps>(in + k)));
    }
    if (k < from.width) store(to + 2 * k, widened(load_first<Steps>(in + k, from.width - k)));
  }
}

void widen_panel(const u8* panel, i64 steps, u8* to) {
  for (i64 step = 0; step < steps; ++step, panel += kPanelStepBytes, to += 2 * kPanelStepBytes) {
    for (int lane = 0; lane < kPanelStepBytes; lane += kVectorBytes) {
      const BytePairs weights = signed_pairs(panel + lane);
      store(to + lane, weights.even);
      store(to + kPanelStepBytes + lane, weights.odd);
    }
  }
}

void transpose_panels(const u8* panels, i64 panel_bytes, u8* to) {
  for (i64 step = 0; step < panel_bytes; step += kPanelStepBytes) {
    const auto at = [&](int vector) {
      return step + vector * kLanes / kPanelColumns * panel_bytes +
             vector * kVectorBytes % kPanelStepBytes;
    };
    const auto in = [&](int vector) { return load<Ints>(panels + at(vector)); };
    const Ints low01 = unpack<u32, 0>(in(0), in(1)), high01 = unpack<u32, 1>(in(0), in(1));
    const Ints low23 = unpack<u32, 0>(in(2), in(3)), high23 = unpack<u32, 1>(in(2), in(3));
    store(to + at(0), unpack<u64, 0>(low01, low23));
    store(to + at(1), unpack<u64, 1>(low01, low23));
    store(to + at(2), unpack<u64, 0>(high01, high23));
    store(to + at(3), unpack<u64, 1>(high01, high23));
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
        for (int i = 0; i < 2; ++i)
          most[i] = greater(most[i], load<Bytes>(in + k + i * kVectorBytes));
      }
      for (; k < end; k += kVectorBytes) {
        most[0] =
            greater(most[0], end < kVectorBytes ? load_first<Bytes>(in, end)
                                                : load<Bytes>(in + lesser(k, end - kVectorBytes)));
      }
      if ((unseen += end - start) < kBetweenLooks) continue;
      if (largest_so_far() > enough) return largest_so_far();
      unseen = 0;
    }
  }
  return largest_so_far();
}

// Lanes that add up to the sum of the bytes.
Ints byte_sums(Bytes bytes) {
#if defined(__AVX512F__)
  return as<Ints>(_mm512_sad_epu8(as<__m512i>(bytes), __m512i{}));
#elif defined(__AVX2__)
  return as<Ints>(_mm256_sad_epu8(as<__m256i>(bytes), __m256i{}));
#else
  const BytePairs halves = unsigned_pairs(bytes);
  return add_pair_products(halves.even + halves.odd, splat<i16>(1));
#endif
}

void sum_byte_rows(const u8* a, const i64* rows, i64 count, const Tap* taps, const Tap* taps_end,
                   i64 width, i32* sums) {
  for (i64 i = 0; i < count; ++i) {
    Ints sum{};
    for (const Tap* tap = taps; tap != taps_end; ++tap) {
      const u8* in = a + rows[i] + tap->offset;
      i64 k = 0;
      for (; k + kVectorBytes <= width; k += kVectorBytes) sum += byte_sums(load<Bytes>(in + k));
      if (k < width) sum += byte_sums(load_first<Bytes>(in + k, width - k));
    }
    sums[i] = reduce(sum, [](auto x, auto y) { return x + y; });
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

const ByteOps ByteOps::BRISKGEMM_SIMD = {
    fill_runs,   copy_runs,        interleave_runs, spread_steps,  widen_runs,
    widen_panel, transpose_panels, largest_byte,    sum_byte_rows, bound_panel_lanes};

}  // namespace briskgemm
