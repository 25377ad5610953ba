#include "kernel/x86/sliding.h"

#include <algorithm>

#include "kernel/x86/epilogue.h"

namespace briskgemm::x86 {
namespace {

constexpr Gp kLineBytes = kDepthEnd, kColumnBytes = kRows[kStepDepth];

// Groups read one line at a time, which leaves these free.
constexpr Gp kFirstColumn = kRows[1], kRowBytes = kRows[2];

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
    start();
    dot_.begin();
    for (int i = 0; i < (one_order() ? 1 : tile_.vectors); ++i) load_order(order(i), i);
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
    for (int row = 0; transposes_b(key_) && row < tile_.rows; ++row) transpose(row);
  }

 private:
  // DotStep keeps spares 0 and 1.
  Vec source(int index) const { return tile_.spare(2 + index); }
  Vec order(int vector) const { return tile_.spare(7 - vector); }

  void start() {
    if (!transposes_b(key_)) return emit_start(tile_);
    emit_start({e_, key_, 1, tile_.vectors});
    transpose(0);
    tile_.each([&](const Vec& sum, int row, int vector) {
      if (row > 0) e_.vmovaps(sum, tile_.sum(0, vector));
    });
  }

  // Between the order of the columns and that of a transposed B, either way.
  void transpose(int row) {
    for (int pair = 0; pair < 4; pair += 2) {
      e_.vpunpckldq(tile_.spare(pair), tile_.sum(row, pair), tile_.sum(row, pair + 1));
      e_.vpunpckhdq(tile_.spare(pair + 1), tile_.sum(row, pair), tile_.sum(row, pair + 1));
    }
    for (int half = 0; half < 2; ++half) {
      e_.vpunpcklqdq(tile_.sum(row, 2 * half), tile_.spare(half), tile_.spare(half + 2));
      e_.vpunpckhqdq(tile_.sum(row, 2 * half + 1), tile_.spare(half), tile_.spare(half + 2));
    }
  }

  // Whether all vectors share one permutation of a column.
  bool one_order() const { return depthwise_ || transposes_b(key_); }

  // `index` is the plane if they do, else the vector.
  void load_order(const Vec& to, int index) {
    const int lanes = e_.machine.lanes;
    const auto first_step = [&](int dword) { return dword / planes_ * planes_; };
    Emitter::Lanes from{};
    for (int lane = 0; lane < lanes; ++lane) {
      // The dword that unpacking brings back to its place from this lane.
      const int unpacked = lane % 4 * (lanes / 4) + lane / 4;
      from[lane] = one_order() ? first_step(unpacked) + index
                               : first_step((index * lanes + lane) / kStepDepth);
    }
    e_.vmovups(to, e_.constant(from));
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
    if (transposes_b(key_)) return share_weights();
    hold_weights();
    for (column_ = 0; column_ < (tile_.rows - 1) * key_.stride + key_.kernel_columns; ++column_) {
      if (column_ > 0) e_.add(kDepth, kColumnBytes);
      if (column_ % key_.stride >= key_.kernel_columns) continue;
      load_column(count);
      depthwise_ ? interleave(count) : spread();
    }
  }

  // Loads are the limit, so the registers that a small tile leaves free take the first weights.
  void hold_weights() {
    held_.clear();
    for (int id = tile_.size(); id < e_.machine.registers - kSlidingRegisters; ++id)
      held_.push_back(e_.vec(id));
    if (key_.dot == Dot::kVnni) held_.insert(held_.end(), {tile_.spare(0), tile_.spare(1)});
    const int wanted = widens(key_.dot) ? 0 : key_.kernel_columns * planes_ * tile_.vectors;
    held_.resize(std::min<int>(wanted, std::ssize(held_)));
    for (int i = 0; i < std::ssize(held_); ++i)
      dot_.load_b(held_[i], i % tile_.vectors, i / tile_.vectors);
  }

  // One arranged column serves all four vectors here, so it is the weights that are worth holding:
  // a load for every product would be the limit.
  void share_weights() {
    const auto weights = [&](int vector) { return tile_.spare(vector == 0 ? 0 : 2 + vector); };
    e_.mov(kFirstColumn, kDepth);
    e_.imul(kRowBytes, kColumnBytes, key_.stride);
    for (int tap = 0; tap < key_.kernel_columns; ++tap) {
      for (int plane = 0; plane < planes_; ++plane) {
        if (planes_ > 1) load_order(order(0), plane);
        for (int v = 0; v < 4; ++v) dot_.load_b(weights(v), v, tap * planes_ + plane);
        for (int row = 0; row < tile_.rows; ++row) {
          row == 0 ? e_.mov(kDepth, kFirstColumn) : e_.add(kDepth, kRowBytes);
          load_column(1);
          for (int v = 0; v < 4; ++v) dot_.multiply(row, v, source(0), weights(v));
        }
      }
      e_.add(kFirstColumn, kColumnBytes);
    }
  }

  void load_column(int count) {
    const Label outside = e_.newLabel();
    e_.cmp(kDepth, kLineBytes);
    e_.jae(outside);
    for (int i = 0; i < count; ++i) {
      const Mem from = ptr(kRows[i], kDepth);
      if (one_order() && tile_.vectors == 4 && key_.ragged == 0) {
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
      if (one_order()) e_.vpermd(source(i), order(0), source(i));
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
      if (tap < 0 || tap >= key_.kernel_columns) continue;
      const int step = tap * planes_ + plane, index = step * tile_.vectors + vector;
      index < std::ssize(held_) ? dot_.multiply(row, vector, a, held_[index])
                                : uses.push_back({row, step});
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
  std::vector<Vec> held_;
};

}  // namespace

void emit_sliding_taps(const Tile& tile, DotStep& dot) { Sliding(tile, dot).emit(); }

}  // namespace briskgemm::x86
