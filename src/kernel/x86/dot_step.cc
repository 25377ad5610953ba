#include "kernel/x86/dot_step.h"

#include <algorithm>

namespace briskgemm::x86 {
namespace {

constexpr u32 kOneInEachWord = 0x00010001;
constexpr u32 kLowByteOfEachWord = 0x00ff00ff;
// Two multipliers with a latency of four cycles need this many independent sums.
constexpr int kSumsInFlight = 8;
// From memory, 4 x 3072 x 768 takes 79 us unaided, 68 at 1 KiB, 64 at 2 KiB and 72 at 4 KiB.
constexpr int kStreamLeadBytes = 2048;

int burst_steps(Dot dot) {
  if (dot < Dot::kBurst2 || dot > Dot::kBurst8) return 0;
  return 2 << (static_cast<int>(dot) - static_cast<int>(Dot::kBurst2));
}

}  // namespace

DotStep::DotStep(const Tile& tile)
    : tile_(tile),
      e_(tile.e),
      key_(tile.key),
      burst_(burst_steps(key_.dot)),
      sets_(key_.dot == Dot::kVnni && key_.reading == Reading::kShared
                ? std::clamp(kSumsInFlight / tile.size(), 1, 4)
                : 1),
      unroll_(burst_ != 0 ? burst_ : std::clamp(2 * kSumsInFlight / tile.size(), 1, 4)),
      b_step_bytes_(along_depth() ? e_.vector_bytes() : panel_step_bytes(key_)) {
  if (key_.dot != Dot::kPairs || key_.reading == Reading::kOwnLaneSummed) return;
  const int held = has_runs(key_.reading) ? std::min(tile.rows, tile.vectors) : 1;
  if (slides(key_.reading)) {
    if (!transposes_b(key_)) ones_ = tile.spare(0);
  } else if (tile.size() + held + 3 <= e_.machine.registers) {
    ones_ = e_.vec(tile.size());
  }
}

int DotStep::stack_bytes(KernelKey key) {
  return burst_steps(key.dot) != 0 ? key.rows * key.vectors * 64 : 0;
}

// A burst keeps 16-bit sums in the registers and the 32-bit ones here.
Mem DotStep::spilled(int row, int vector) const {
  return ptr(reg::rsp, (row * tile_.vectors + vector) * e_.vector_bytes());
}

void DotStep::begin() {
  const int sets = key_.reading == Reading::kOwnLaneSummed ? 2 : sets_;
  tile_.each([&](const Vec& sum, int row, int vector) {
    if (burst_ != 0) e_.vmovups(spilled(row, vector), sum);
    if (along_depth()) e_.zero(sum);
    for (int set = 1; set < sets; ++set) e_.zero(tile_.sum(row, vector, set));
  });
  if (ones_) e_.vmovups(*ones_, e_.constant(kOneInEachWord));
}

void DotStep::end() {
  tile_.each([&](const Vec& sum, int row, int vector) {
    if (burst_ != 0) e_.vmovups(sum, spilled(row, vector));
    for (int set = 1; set < sets_; ++set) e_.vpaddd(sum, sum, tile_.sum(row, vector, set));
  });
  if (along_depth()) e_.mov(kWeights, BRISKGEMM_ARG(columns));
  for (int row = 0; along_depth() && row < tile_.rows; ++row) add_across_lanes(row);
}

// Leaves the total of column j, with its start, in lane j of the row's first accumulator.
void DotStep::add_across_lanes(int row) {
  const auto sum = [&](int vector) { return tile_.sum(row, std::min(vector, tile_.vectors - 1)); };
  const Vec total = sum(0), spare = tile_.spare(0);
  for (int vector = 0; vector < tile_.vectors; vector += 2) {
    e_.vpunpckhdq(spare, sum(vector), sum(vector + 1));
    e_.vpunpckldq(sum(vector), sum(vector), sum(vector + 1));
    e_.vpaddd(sum(vector), sum(vector), spare);
  }
  const Vec others = tile_.vectors > 2 ? sum(2) : total;
  e_.vpunpckhqdq(spare, total, others);
  e_.vpunpcklqdq(total, total, others);
  e_.vpaddd(total, total, spare);
  for (int bytes = e_.vector_bytes() / 2; bytes >= 16; bytes /= 2) {
    const Vec low = Emitter::part(total, bytes);
    e_.extract(spare, Emitter::part(total, 2 * bytes), bytes, bytes);
    e_.vpaddd(low, low, Emitter::part(spare, bytes));
  }
  e_.vpaddd(total.xmm(), total.xmm(), ptr(kWeights, offsetof(ColumnPanel, start)));
}

void DotStep::steps(int count) {
  for (int index = 0; index < count; ++index) {
    step({index, 0, false});
    for (int line = 0; key_.fetch == Fetch::kAhead && line < b_step_bytes_; line += 64) {
      e_.prefetcht1(ptr(kWeights, ahead_register(key_), 0, index * b_step_bytes_ + line));
    }
  }
  close_steps(count);
  if (has_runs(key_.reading)) e_.add(kDepth, count * a_step_bytes());
}

void DotStep::tail_step() {
  step({0, 0, true});
  close_steps(1);
}

void DotStep::close_steps(int count) {
  if (burst_ != 0) {
    tile_.each([&](const Vec& sum, int row, int vector) {
      widen_pairs(sum);
      e_.vpaddd(sum, sum, spilled(row, vector));
      e_.vmovups(spilled(row, vector), sum);
    });
  }
  e_.add(kWeights, count * b_step_bytes_);
}

// Holds the shorter side of the tile in registers, and streams the longer one past it.
void DotStep::step(Place place) {
  const Vec streamed = tile_.spare(0);
  const auto held = [&](int index) {
    return tile_.spare(index + (key_.dot == Dot::kVnni || is_float(key_.dot) ? 1 : 2));
  };
  const int rows = tile_.rows, vectors = tile_.vectors;
  for (; place.half < (widens(key_.dot) ? 2 : 1); ++place.half) {
    if (!has_runs(key_.reading)) {
      const bool sums = key_.reading == Reading::kOwnLaneSummed && place.half == 0;
      if (sums) e_.vbroadcastss(held(1), ptr(kTap, offsetof(Tap, mask)));
      for (int vector = 0; vector < vectors; ++vector) {
        load_b(held(0), vector, place);
        for (int row = 0; row < rows; ++row) {
          e_.vmovups(streamed, ptr(kRows[row], kDepth, 0, vector * e_.vector_bytes()));
          if (sums) add_byte_products(tile_.sum(row, vector, 1), streamed, held(1));
          if (widens(key_.dot)) pick_half(streamed, streamed, place.half);
          multiply(row, vector, streamed, held(0), place);
        }
      }
    } else if (vectors <= rows) {
      for (int vector = 0; vector < vectors; ++vector) load_b(held(vector), vector, place);
      for (int row = 0; row < rows; ++row) {
        load_a(streamed, row, place);
        for (int v = 0; v < vectors; ++v) multiply(row, v, streamed, held(v), place);
      }
    } else {
      for (int row = 0; row < rows; ++row) load_a(held(row), row, place);
      for (int vector = 0; vector < vectors; ++vector) {
        load_b(streamed, vector, place);
        for (int row = 0; row < rows; ++row) multiply(row, vector, held(row), streamed, place);
      }
    }
  }
}

void DotStep::load_a(const Vec& to, int row, Place place) {
  int offset = (place.tail ? -1 : place.step) * a_step_bytes();
  if (key_.dot == Dot::kWidened) offset += 4 * place.half;
  const Mem from = ptr(kRows[row], kDepth, 0, offset);
  along_depth() ? e_.vmovups(to, from) : e_.vbroadcastss(to, from);
  if (place.tail && !along_depth())
    e_.vpsrld(to, to, ptr(kArgs, offsetof(KernelArgs, tail_shift), 16));
  if (key_.dot == Dot::kWiden) pick_half(to, to, place.half);
}

// Widens the even bytes of A, or the odd ones.
void DotStep::pick_half(const Vec& to, const Vec& a, int half) {
  half == 0 ? e_.vandps(to, a, e_.constant(kLowByteOfEachWord)) : e_.vpsrlw(to, a, 8);
}

void DotStep::multiply_each(const Vec& a, int vector, const std::vector<Use>& uses) {
  if (!widens(key_.dot)) {
    for (const Use& use : uses) multiply(use.row, vector, a, b_address(vector, use.step), {});
    return;
  }
  for (int half = 0; half < 2; ++half) {
    pick_half(tile_.spare(0), a, half);
    for (const Use& use : uses) {
      multiply(use.row, vector, tile_.spare(0),
               b_address(vector, use.step).cloneAdjusted(half * kPanelStepBytes), {});
    }
  }
}

Mem DotStep::b_address(int vector, int step) const {
  const int width = panel_columns(key_),
            column = vector * (along_depth() ? width : e_.machine.lanes);
  const int offset = step * b_step_bytes_ + column % width * weight_bytes(key_.dot);
  const auto panel = static_cast<u32>(column / width);
  if (panel == 0) return ptr(kWeights, offset);
  const int doublings = std::countr_zero(panel);
  const std::array odd_multiples = {kPanelBytes, kPanelBytes3, kPanelBytes5, kPanelBytes7};
  return ptr(kWeights, odd_multiples[(panel >> doublings) / 2], doublings, offset);
}

void DotStep::load_b(const Vec& to, int vector, Place place) {
  const Mem from = b_address(vector, place.step);
  if (key_.fetch == Fetch::kLongStreams && from.offset() % 64 == 0 && place.half == 0) {
    e_.prefetcht0(from.cloneAdjusted(kStreamLeadBytes));
  }
  if (key_.dot == Dot::kFloat16) {
    e_.vcvtph2ps(to, from);
  } else if (key_.dot == Dot::kBfloat16) {
    e_.vpmovzxwd(to, from);
    e_.vpslld(to, to, 16);
  } else if (widens(key_.dot)) {
    // Loading one byte early puts the even weights where one shift sign-extends them.
    e_.vmovups(to, from.cloneAdjusted(place.half - 1));
    e_.vpsraw(to, to, 8);
  } else {
    e_.vmovups(to, from);
  }
}

void DotStep::multiply(int row, int vector, const Vec& a, const Operand& b, Place place) {
  const Vec sum = tile_.sum(row, vector, place.step % sets_), product = tile_.spare(1);
  if (is_float(key_.dot)) {
    e_.emit(reg::Inst::kIdVfmadd231ps, sum, a, b);
  } else if (widens(key_.dot)) {
    e_.emit(reg::Inst::kIdVpmaddwd, product, a, b);
    e_.vpaddd(sum, sum, product);
  } else if (burst_ == 0) {
    add_byte_products(sum, a, b);
  } else if (place.step == 0) {
    e_.emit(reg::Inst::kIdVpmaddubsw, sum, a, b);
  } else {
    e_.emit(reg::Inst::kIdVpmaddubsw, product, a, b);
    e_.vpaddw(sum, sum, product);
  }
}

void DotStep::add_byte_products(const Vec& sum, const Vec& a, const Operand& b) {
  if (key_.dot == Dot::kVnni) {
    if (!e_.machine.evex) e_.vex();  // asmjit would pick EVEX.
    e_.emit(reg::Inst::kIdVpdpbusd, sum, a, b);
  } else {
    const Vec product = tile_.spare(1);
    e_.emit(reg::Inst::kIdVpmaddubsw, product, a, b);
    widen_pairs(product);
    e_.vpaddd(sum, sum, product);
  }
}

void DotStep::widen_pairs(const Vec& pairs) {
  ones_ ? e_.vpmaddwd(pairs, pairs, *ones_)
        : e_.vpmaddwd(pairs, pairs, e_.constant(kOneInEachWord));
}

}  // namespace briskgemm::x86
