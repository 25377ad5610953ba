#include "jit/x86/sliding.h"

#include <algorithm>

namespace briskgemm::x86 {
namespace {

constexpr Gp kLineBytes = kDepthEnd, kColumnBytes = kRows[kStepDepth];

class Sliding {
 public:
  Sliding(const Tile& tile, DotStep& dot)
      : tile_(tile),
        e_(tile.e),
        key_(tile.key),
        dot_(dot),
        depthwise_(key_.reading == Reading::kSlidingRows),
        planes_(depthwise_ ? 1 : key_.line_shape) {}

  void emit() {
    load_orders();
    e_.mov(kTap, BRISKGEMM_ARG(taps));
    e_.mov(kWeights, BRISKGEMM_ARG(b));
    e_.mov(kLineBytes, BRISKGEMM_ARG(line_bytes));
    e_.mov(kColumnBytes, BRISKGEMM_ARG(run_bytes));
    if (!depthwise_ || key_.line_shape >= kStepDepth) {
      const int count = depthwise_ ? kStepDepth : 1;
      const Label again = e_.here();
      lines(count);
      e_.add(kWeights, key_.kernel_columns * planes_ * panel_step_bytes(key_));
      e_.add(kTap, count * sizeof(Tap));
      e_.cmp(kTap, BRISKGEMM_ARG(taps_end));
      e_.jne(again);
    }
    if (depthwise_ && key_.line_shape % kStepDepth != 0) lines(key_.line_shape % kStepDepth);
  }

 private:
  // DotStep keeps spares 0 and 1.
  Vec source(int index) const { return tile_.spare(2 + index); }
  Vec order(int vector) const { return tile_.spare(7 - vector); }

  void load_orders() {
    const int lanes = e_.machine.lanes;
    for (int vector = 0; vector < (depthwise_ ? 1 : tile_.vectors); ++vector) {
      Emitter::Lanes from{};
      for (int lane = 0; lane < lanes; ++lane) {
        // To the 128-bit lane that unpacking will leave it in; or the first step of its group.
        from[lane] = depthwise_ ? lane % 4 * (lanes / 4) + lane / 4
                                : (vector * lanes + lane) / (planes_ * kStepDepth) * planes_;
      }
      e_.vmovups(order(vector), e_.constant(from));
    }
  }

  void lines(int count) {
    for (int i = 0; i < count; ++i) {
      e_.mov(kRows[i], ptr(kTap, static_cast<int>(i * sizeof(Tap) + offsetof(Tap, offset))));
      e_.add(kRows[i], BRISKGEMM_ARG(a));
    }
    e_.mov(kDepth, BRISKGEMM_ARG(row));
    e_.shl(kDepth, 3);
    e_.add(kDepth, BRISKGEMM_ARG(a_rows));
    e_.mov(kDepth, ptr(kDepth));
    for (column_ = 0; column_ < (tile_.rows - 1) * key_.stride + key_.kernel_columns; ++column_) {
      if (column_ > 0) e_.add(kDepth, kColumnBytes);
      if (column_ % key_.stride >= key_.kernel_columns) continue;
      load_column(count);
      depthwise_ ? interleave(count) : spread();
    }
  }

  void load_column(int count) {
    const Label outside = e_.newLabel();
    e_.cmp(kDepth, kLineBytes);
    e_.jae(outside);
    for (int i = 0; i < count; ++i) {
      const Mem from = ptr(kRows[i], kDepth);
      if (depthwise_ && tile_.vectors == 4 && key_.ragged == 0) {
        e_.vpermd(source(i), order(0), from);
        continue;
      }
      const int lanes = e_.machine.lanes, bytes = tile_.vectors * lanes;
      if (needs_masks(key_)) {
        e_.k(kLastPieceMask).z().vmovdqu8(Emitter::part(source(i), bytes), from);
      } else {
        e_.load_bytes(source(i), from, bytes - (key_.ragged != 0 ? lanes - key_.ragged : 0),
                      source(i));
      }
      if (depthwise_) e_.vpermd(source(i), order(0), source(i));
    }
    e_.later([&e = e_, outside, back = e_.here(), count, first = source(0).id()] {
      e.bind(outside);
      for (int i = 0; i < count; ++i)
        e.vbroadcastss(e.vec(static_cast<int>(first) - i), BRISKGEMM_ARG(padding_bytes));
      e.jmp(back);
    });
  }

  // Missing lines repeat others, since their weights are 0.
  void interleave(int count) {
    const bool wide = tile_.vectors > 2;
    const Vec low = source(0), high = source(4), second = source(std::min(1, count - 1));
    if (wide) e_.vpunpckhbw(high, low, second);
    e_.vpunpcklbw(low, low, second);
    if (count > 2) {
      if (wide) e_.vpunpckhbw(source(1), source(2), source(count - 1));
      e_.vpunpcklbw(source(2), source(2), source(count - 1));
    }
    for (int vector = 0; vector < tile_.vectors; ++vector) {
      const Vec first = vector < 2 ? low : high,
                rest = count > 2 ? source(vector < 2 ? 2 : 1) : first;
      vector % 2 == 0 ? e_.vpunpcklwd(source(3), first, rest)
                      : e_.vpunpckhwd(source(3), first, rest);
      multiply(source(3), vector, 0);
    }
  }

  void spread() {
    for (int plane = 0; plane < planes_; ++plane) {
      if (plane > 0) e_.vpshufd(source(0), source(0), 0b00'11'10'01);
      for (int vector = 0; vector < tile_.vectors; ++vector) {
        e_.vpermd(source(1), order(vector), source(0));
        multiply(source(1), vector, plane);
      }
    }
  }

  void multiply(const Vec& a, int vector, int plane) {
    std::vector<DotStep::Use> uses;
    for (int row = 0; row < tile_.rows; ++row) {
      const int tap = column_ - row * key_.stride;
      if (tap >= 0 && tap < key_.kernel_columns) uses.push_back({row, tap * planes_ + plane});
    }
    dot_.multiply_each(a, vector, uses);
  }

  Tile tile_;
  Emitter& e_;
  KernelKey key_;
  DotStep& dot_;
  bool depthwise_;
  int planes_;
  int column_ = 0;
};

}  // namespace

void emit_sliding_taps(const Tile& tile, DotStep& dot) { Sliding(tile, dot).emit(); }

}  // namespace briskgemm::x86
