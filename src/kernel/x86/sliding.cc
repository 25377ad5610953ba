#include "kernel/x86/sliding.h"

#include <algorithm>

#include "kernel/generator/first_values.h"
#include "kernel/x86/arrange.h"
#include "kernel/x86/epilogue.h"
#include "kernel/x86/multiplier.h"
#include "kernel/x86/panel_reader.h"

namespace briskgemm::x86 {
namespace {

// What the bytes of the image are multiplied by.
enum class Factors : u8 { kWeights, kOnes };

// Adds the products of all lines to a tile's sums. It holds its registers only while it lives.
//
// A pixel's channels are one byte each, and must become a 32-bit step in each column's lane:
//
//   depthwise     Four lines are interleaved, so that a step is one channel in four lines.
//   groups        A permutation copies a group's four bytes to all its lanes, in one vector or two.
//   transposed    With transposed weights, one such permutation serves all four vectors.
//
// To be summed with ones, groups stay as they are: a row's one vector gets the total of each step.
class LineLoop {
 public:
  LineLoop(Emitter& e, const Sums& sums, Factors factors)
      : e_(e),
        access_(e.key.access),
        sums_(sums),
        depthwise_(access_.reading == Reading::kSlidingRows),
        summing_(factors == Factors::kOnes),
        transposed_(!summing_ && transposes_b(access_, sums.vectors)),
        widens_(!summing_ && traits(access_.dot).widens),
        shuffles_bytes_(e.isa.lanes == 8 && e.key.tile.columns == 16 && !needs_masks(e)),
        shuffles_halves_(shuffles_bytes_ && widens_ && !depthwise_),
        group_steps_(1 << access_.group_shift),
        group_vectors_(
            summing_ ? 1 : std::clamp(group_steps_ * kStepDepth / e.isa.lanes, 1, sums.vectors)),
        registers_(e),
        multiplier_(e),
        weights_(e),
        orders_(registers_.vectors(order_count())),
        pixels_(registers_.vectors(depthwise_ ? kStepDepth : 1)),
        lines_(registers_.generals(depthwise_ ? kStepDepth : 1)),
        tap_(registers_.general()),
        position_(registers_.general()),
        line_bytes_(registers_.general()),
        column_bytes_(registers_.general()) {
    if (transposed_) {
      held_ = registers_.vectors(sums.vectors);
    } else if (!shuffles_halves_) {
      spare_ = registers_.vector();
    }
    if (widens_) half_ = registers_.vector();
    if (summing_) ones_ = registers_.vector();
    multiplier_.use_a_free_register();
    // Loads are the limit, so the registers that a small tile leaves free take the first weights.
    if (!transposed_ && !widens_ && !summing_) {
      held_ = registers_.vectors(std::min(e.free_vectors(), steps_in_line() * sums.vectors));
    }
  }

  void emit() {
    for (int i = 0; i < std::ssize(orders_); ++i) {
      load_order(orders_[i], i / orders_in_step() * group_vectors_, i % orders_in_step());
    }
    e_.mov(tap_, at(&KernelArgs::taps));
    e_.mov(line_bytes_, at(&SlidingArgs::line_bytes));
    e_.mov(column_bytes_, at(&SlidingArgs::column_bytes));
    if (!depthwise_ || access_.has_line_sets) {
      const int count = static_cast<int>(lines_.size());
      const Label again = e_.here();
      multiply_lines(count);
      weights_.advance(steps_in_line());
      e_.add(tap_, count * sizeof(Tap));
      e_.cmp(tap_, at(&KernelArgs::taps_end));
      e_.jne(again);
    }
    if (access_.last_lines != 0) multiply_lines(access_.last_lines);
  }

 private:
  int steps_in_line() const { return access_.filter_columns * group_steps_; }

  // Whether all vectors share one permutation of a pixel.
  bool has_one_order() const { return depthwise_ || transposed_; }

  int orders_in_step() const { return shuffles_halves_ ? 2 : 1; }

  int order_count() const {
    if (has_one_order()) return 1;
    return static_cast<int>(ceil_div(sums_.vectors, group_vectors_)) * orders_in_step();
  }

  // `index` is the step of a group if has_one_order(), else the vector. `half` picks the even or
  // the odd bytes, for a shuffle that widens.
  void load_order(const Vec& to, int index, int half = 0) {
    const int lanes = e_.isa.lanes;
    const auto first_step = [&](int dword) { return dword / group_steps_ * group_steps_; };
    Emitter::Lanes from{};
    for (int lane = 0; lane < lanes; ++lane) {
      // The dword that unpacking brings back to its place from this lane.
      const int unpacked = lane % 4 * (lanes / 4) + lane / 4;
      from[lane] = has_one_order() ? first_step(unpacked) + index
                                   : first_step((index * lanes + lane) / kStepDepth);
      if (shuffles_bytes_) from[lane] = from[lane] % 4 * 0x04040404 + 0x03020100;
      // An index with its top bit set gives a zero.
      if (shuffles_halves_) from[lane] = from[lane] >> 8 * half | 0x80008000;
    }
    e_.vmovups(to, e_.constant(from));
  }

  void permute(const Vec& to, const Vec& pixel, const Vec& order) {
    if (shuffles_bytes_) {
      e_.vpshufb(to, pixel, order);
    } else {
      e_.vpermd(to, order, pixel);
    }
  }

  void multiply_lines(int count) {
    if (summing_) {
      const int missing_lines = depthwise_ ? kStepDepth - count : 0;
      e_.vmovups(ones_, e_.constant(u32{0x01010101} >> 8 * missing_lines));
    }
    for (int i = 0; i < count; ++i) {
      e_.mov(lines_[i], field_at(tap_, &Tap::offset).cloneAdjusted(i * i64{sizeof(Tap)}));
      e_.add(lines_[i], at(&Workspace::a));
    }
    e_.mov(position_, at(&Workspace::row));
    e_.shl(position_, 3);
    e_.add(position_, at(&KernelArgs::a_rows));
    e_.mov(position_, ptr(position_));
    if (transposed_) {
      go_weight_by_weight();
    } else {
      go_pixel_by_pixel(count);
    }
  }

  void go_pixel_by_pixel(int line_count) {
    for (int i = 0; i < std::ssize(held_); ++i) {
      weights_.load(held_[i], i % sums_.vectors, i / sums_.vectors);
    }
    const int columns = (sums_.rows - 1) * access_.filter_stride + access_.filter_columns;
    for (int column = 0; column < columns; ++column) {
      if (column > 0) e_.add(position_, column_bytes_);
      if (column % access_.filter_stride >= access_.filter_columns) continue;  // No pixel meets it.
      load_pixels(line_count);
      if (depthwise_) {
        interleave_lines(line_count, column);
      } else if (summing_) {
        multiply(pixels_[0], column, 0, 0);
      } else {
        spread_groups(column);
      }
    }
  }

  // One arranged pixel serves all four vectors here, so it is the weights that are worth holding:
  // a load for every product would be the limit.
  void go_weight_by_weight() {
    Registers registers(e_);
    const Gp first_row = registers.general();
    const Gp row_bytes = registers.general();
    e_.mov(first_row, position_);
    e_.imul(row_bytes, column_bytes_, access_.filter_stride);
    for (int step = 0; step < steps_in_line(); ++step) {
      if (group_steps_ > 1) load_order(orders_[0], step % group_steps_);
      for (int v = 0; v < sums_.vectors; ++v) weights_.load(held_[v], v, step);
      e_.mov(position_, first_row);
      for (int row = 0; row < sums_.rows; ++row) {
        if (row > 0) e_.add(position_, row_bytes);
        load_pixels(1);
        for (int v = 0; v < sums_.vectors; ++v)
          multiplier_.add(sums_(row, v), pixels_[0], held_[v]);
      }
      if ((step + 1) % group_steps_ == 0) e_.add(first_row, column_bytes_);
    }
  }

  // Loads the pixel at `position_` of each line, or padding.
  void load_pixels(int line_count) {
    const Label outside = e_.newLabel();
    e_.cmp(position_, line_bytes_);
    e_.jae(outside);
    for (int i = 0; i < line_count; ++i) load_pixel(pixels_[i], ptr(lines_[i], position_));
    const std::vector<Vec> loaded(pixels_.begin(), pixels_.begin() + line_count);
    e_.later([&e = e_, outside, back = e_.here(), loaded] {
      e.bind(outside);
      for (const Vec& pixel : loaded) e.vbroadcastss(pixel, at(&SlidingArgs::padding_bytes));
      e.jmp(back);
    });
  }

  void load_pixel(const Vec& to, const Mem& from) {
    const int bytes = e_.key.tile.columns;
    if (has_one_order() && bytes == e_.vector_bytes() && !needs_masks(e_)) {
      e_.vpermd(to, orders_[0], from);
    } else {
      if (needs_masks(e_)) {
        e_.k(kLastPieceMask).z().vmovdqu8(Emitter::part(to, bytes), from);
      } else if (shuffles_bytes_) {
        e_.emit(e_.isa.evex ? reg::Inst::kIdVbroadcastf32x4 : reg::Inst::kIdVbroadcastf128, to,
                from);
      } else {
        e_.load_bytes(to, from, bytes);
      }
      if (has_one_order()) permute(to, to, orders_[0]);
    }
    if (access_.signed_image) e_.vxorps(to, to, e_.constant(u32{0x80808080}));
  }

  // Missing lines repeat others, since their weights are 0.
  void interleave_lines(int count, int column) {
    // Each register takes a new job once its line has been used.
    const Vec& low01 = pixels_[0];
    const Vec& high01 = spare_;
    const Vec& low23 = count > 2 ? pixels_[2] : low01;
    const Vec& high23 = count > 2 ? pixels_[1] : high01;
    const Vec& steps = pixels_[3];

    const bool needs_high = sums_.vectors > 2;
    const Vec& second = pixels_[std::min(1, count - 1)];
    if (needs_high) e_.vpunpckhbw(high01, pixels_[0], second);
    e_.vpunpcklbw(low01, pixels_[0], second);
    if (count > 2) {
      if (needs_high) e_.vpunpckhbw(high23, pixels_[2], pixels_[count - 1]);
      e_.vpunpcklbw(low23, pixels_[2], pixels_[count - 1]);
    }
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      const Vec& first = vector < 2 ? low01 : high01;
      const Vec& rest = vector < 2 ? low23 : high23;
      if (vector % 2 == 0) {
        e_.vpunpcklwd(steps, first, rest);
      } else {
        e_.vpunpckhwd(steps, first, rest);
      }
      multiply(steps, column, 0, vector);
    }
  }

  void spread_groups(int column) {
    constexpr int kNextDword = 0b00'11'10'01;
    for (int group_step = 0; group_step < group_steps_; ++group_step) {
      if (group_step > 0) e_.vpshufd(pixels_[0], pixels_[0], kNextDword);
      for (int vector = 0; vector < sums_.vectors; vector += group_vectors_) {
        const Vec* const orders = &orders_[vector / group_vectors_ * orders_in_step()];
        for (int half = 0; half < orders_in_step(); ++half) {
          const Vec& steps = shuffles_halves_ ? half_ : spare_;
          permute(steps, pixels_[0], orders[half]);
          if (shuffles_halves_) {
            add_products(steps, column, group_step, vector, half);
          } else {
            multiply(steps, column, group_step, vector);
          }
        }
      }
    }
  }

  void multiply(const Vec& steps, int column, int group_step, int vector) {
    for (int half = 0; half < (widens_ ? 2 : 1); ++half) {
      if (widens_) multiplier_.pick_half(half_, steps, half);
      add_products(widens_ ? half_ : steps, column, group_step, vector, half);
    }
  }

  // For every row of the tile whose filter covers input `column`, and every vector of the group.
  void add_products(const Vec& a, int column, int group_step, int first_vector, int half) {
    const int end = std::min(first_vector + group_vectors_, sums_.vectors);
    for (int vector = first_vector; vector < end; ++vector) {
      for (int row = 0; row < sums_.rows; ++row) {
        const int filter_column = column - row * access_.filter_stride;
        if (filter_column < 0 || filter_column >= access_.filter_columns) continue;
        const int step = filter_column * group_steps_ + group_step;
        const int index = step * sums_.vectors + vector;
        if (summing_) {
          multiplier_.add_bytes(sums_(row, vector), a, ones_);
        } else if (index < std::ssize(held_)) {
          multiplier_.add(sums_(row, vector), a, held_[index]);
        } else {
          multiplier_.add(sums_(row, vector), a,
                          weights_.address(vector, step).cloneAdjusted(half * kPanelStepBytes));
        }
      }
    }
  }

  Emitter& e_;
  const AccessKey access_;
  const Sums& sums_;
  const bool depthwise_;
  const bool summing_;
  const bool transposed_;
  const bool widens_;
  // A pixel of 16 bytes is loaded into both halves of a vector, so that nothing crosses between
  // them. That is slow on some CPUs: this way, such layers run 1.1x as fast on Zen 1.
  const bool shuffles_bytes_;
  const bool shuffles_halves_;  // Such a shuffle also widens.
  const int group_steps_;
  const int group_vectors_;  // That lie in one group, and so multiply the same steps.

  Registers registers_;
  Multiplier multiplier_;
  PanelReader weights_;
  const std::vector<Vec> orders_;
  const std::vector<Vec> pixels_;
  Vec spare_;
  Vec half_;
  Vec ones_;
  std::vector<Vec> held_;  // Weights.
  const std::vector<Gp> lines_;
  const Gp tap_;
  const Gp position_;  // Along each line.
  const Gp line_bytes_;
  const Gp column_bytes_;
};

// Between the order of the columns and that of transposed weights, either way.
void transpose_row(Emitter& e, const Sums& sums, int row) {
  Registers registers(e);
  const std::vector<Vec> pairs = registers.vectors(kTransposedVectors);
  for (int first = 0; first < kTransposedVectors; first += 2) {
    e.vpunpckldq(pairs[first], sums(row, first), sums(row, first + 1));
    e.vpunpckhdq(pairs[first + 1], sums(row, first), sums(row, first + 1));
  }
  for (int half = 0; half < 2; ++half) {
    e.vpunpcklqdq(sums(row, 2 * half), pairs[half], pairs[half + 2]);
    e.vpunpckhqdq(sums(row, 2 * half + 1), pairs[half], pairs[half + 2]);
  }
}

// From the totals of a pixel's steps in each row's first vector, gives every column its group's.
void spread_group_totals(Emitter& e, const Sums& sums) {
  constexpr int kSwaps[] = {0b10'11'00'01, 0b01'00'11'10};  // Of dwords, and of their pairs.
  Registers registers(e);
  const Vec spare = registers.vector();
  for (int row = 0; row < sums.rows; ++row) {
    for (int level = 0; level < e.key.access.group_shift; ++level) {
      e.vpshufd(spare, sums(row, 0), kSwaps[level]);
      e.vpaddd(sums(row, 0), sums(row, 0), spare);
    }
  }
  for (int vector = sums.vectors - 1; vector >= 0; --vector) {
    Emitter::Lanes from{};
    for (int lane = 0; lane < e.isa.lanes; ++lane) {
      from[lane] = (vector * e.isa.lanes + lane) / kStepDepth;
    }
    e.vmovups(spare, e.constant(from));
    for (int row = 0; row < sums.rows; ++row) e.vpermd(sums(row, vector), spare, sums(row, 0));
  }
}

// Begins the sums with the terms of the weights' zero points. Going over the lines once more for
// them leaves all registers to the products.
void begin_with_row_terms(Emitter& e, const Sums& sums) {
  const bool depthwise = e.key.access.reading == Reading::kSlidingRows;
  const Sums totals = sums.part(sums.rows, 0, depthwise ? sums.vectors : 1);
  totals.each([&](const Vec& total, int, int) { e.zero(total); });
  LineLoop(e, totals, Factors::kOnes).emit();
  if (!depthwise) spread_group_totals(e, sums);

  PartColumns columns(e, {.sums = sums});
  generator::FirstValues<Arch>(e, sums, columns).add_to_row_terms();
}

}  // namespace

void emit_sliding_tile(Emitter& e, int rows) {
  expect(!e.key.tile.partial, "a sliding tile sums by itself");
  Registers registers(e);
  const Sums sums(registers, rows, tile_vectors(e));
  const bool transposed = transposes_b(e.key.access, sums.vectors);
  if (e.key.epilogue.row_terms) {
    begin_with_row_terms(e, sums);
    if (transposed) {
      for (int row = 0; row < rows; ++row) transpose_row(e, sums, row);
    }
  } else if (transposed) {
    emit_first_values(e, {.sums = sums.part(1, 0, sums.vectors)});
    transpose_row(e, sums, 0);
    sums.each([&](const Vec& sum, int row, int vector) {
      if (row > 0) e.vmovaps(sum, sums(0, vector));
    });
  } else {
    emit_first_values(e, {.sums = sums});
  }
  LineLoop(e, sums, Factors::kWeights).emit();
  if (transposed) {
    for (int row = 0; row < rows; ++row) transpose_row(e, sums, row);
  }
  emit_epilogue(e, {.sums = sums});
}

}  // namespace briskgemm::x86
