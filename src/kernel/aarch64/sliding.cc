#include "kernel/aarch64/sliding.h"

#include <algorithm>

#include "kernel/aarch64/epilogue.h"
#include "kernel/aarch64/multiplier.h"
#include "kernel/aarch64/panel_reader.h"
#include "kernel/aarch64/weight_stream.h"
#include "kernel/generator/first_values.h"

namespace briskgemm::aarch64 {
namespace {

// What a LineLoop adds up.
enum class Terms : u8 {
  kProducts,
  kPixels,  // For groups, a row's one vector gets the total of each step of the pixel.
  kExcess,  // That of Multiplier::add_excess(), in one row.
};

// Adds the terms of all lines to a tile's sums. It holds its registers only while it lives.
//
// A tile is one panel wide, so a pixel's channels fill one vector.
//
//   depthwise     Four lines are interleaved, so that a step is one channel in four lines.
//   groups        The vector is four steps as it is, and a vector of columns is within one group.
class LineLoop {
 public:
  LineLoop(Emitter& e, const Sums& sums, Terms terms)
      : e_(e),
        math_(e),
        access_(e.key.access),
        sums_(sums),
        terms_(terms),
        depthwise_(access_.reading == Reading::kSlidingRows),
        group_steps_(1 << access_.group_shift),
        registers_(e),
        multiplier_(e),
        weights_(e),
        lines_(registers_.generals(depthwise_ ? kStepDepth : 1)),
        tap_(registers_.general()),
        first_position_(registers_.general()),
        position_(registers_.general()),
        line_bytes_(registers_.general()),
        column_bytes_(registers_.general()) {
    if (terms == Terms::kPixels) ones_ = registers_.vector();
  }

  void emit() {
    math_.set(tap_, &KernelArgs::taps);
    math_.set(line_bytes_, &SlidingArgs::line_bytes);
    math_.set(column_bytes_, &SlidingArgs::column_bytes);
    math_.set(first_position_, &KernelArgs::a_rows);
    math_.set(position_, &Workspace::row);
    e_.ldr(first_position_, ptr(first_position_, position_, reg::lsl(3)));
    if (!depthwise_ || access_.has_line_sets) {
      const int count = static_cast<int>(lines_.size());
      const Label again = e_.here();
      add_lines(count);
      e_.add(tap_, tap_, count * sizeof(Tap));
      math_.compare(tap_, &KernelArgs::taps_end);
      e_.b_ne(again);
    }
    if (access_.last_lines != 0) add_lines(access_.last_lines);
  }

 private:
  // This moves past their weights too.
  void add_lines(int count) {
    if (terms_ == Terms::kExcess) return add_excess();
    if (terms_ == Terms::kPixels) {
      const int missing_lines = depthwise_ ? kStepDepth - count : 0;
      e_.ldr(ones_.q(), e_.constant(u32{0x01010101} >> 8 * missing_lines));
    }
    math_.set(position_, &Workspace::a);
    for (int i = 0; i < count; ++i) {
      e_.ldr(lines_[i], field_at(tap_, &Tap::offset).cloneAdjusted(i * i64{sizeof(Tap)}));
      e_.add(lines_[i], lines_[i], position_);
    }
    if (depthwise_) {
      go_pixel_by_pixel(count);
    } else {
      go_weight_by_weight();
    }
  }

  void add_excess() {
    for (int column = 0; column < access_.filter_columns; ++column) {
      stream_column([&](const Operand& b, int vector, int) {
        multiplier_.add_excess(sums_(0, vector), b.first);
      });
    }
  }

  // Calls use(weights, vector, step of the group) for the next column of the filter.
  template <class Use>
  void stream_column(Use use) {
    for (int step = 0; step < group_steps_; ++step) {
      stream_weights(e_, weights_, multiplier_, 0, sums_.vectors, step,
                     [&](const Operand& b, int vector) { use(b, vector, step); });
    }
    weights_.advance(group_steps_);
  }

  // Interleaving is the dear part, so each pixel is loaded once for all the rows that it meets.
  void go_pixel_by_pixel(int line_count) {
    Registers registers(e_);
    const std::vector<Vec> pixels = registers.vectors(kStepDepth);
    e_.mov(position_, first_position_);
    const int columns = (sums_.rows - 1) * access_.filter_stride + access_.filter_columns;
    for (int column = 0; column < columns; ++column) {
      if (column > 0) e_.add(position_, position_, column_bytes_);
      if (column % access_.filter_stride >= access_.filter_columns) continue;  // No pixel meets it.
      load_pixels({pixels.begin(), pixels.begin() + line_count});
      interleave_lines(pixels, line_count, column);
    }
    weights_.advance(access_.filter_columns);
  }

  // Missing lines repeat others, since their weights are 0.
  void interleave_lines(const std::vector<Vec>& pixels, int count, int column) {
    Registers registers(e_);
    const Operand steps = multiplier_.claim_operand(registers);
    // Each register takes a new job once its line has been used.
    const Vec low01 = pixels[0].b16();
    const Vec high01 = registers.vector().b16();
    const Vec low23 = count > 2 ? pixels[2].b16() : low01;
    const Vec high23 = count > 2 ? pixels[1].b16() : high01;

    const bool needs_high = sums_.vectors > 2;
    const Vec second = pixels[std::min(1, count - 1)].b16();
    if (needs_high) e_.zip2(high01, low01, second);
    e_.zip1(low01, low01, second);
    if (count > 2) {
      if (needs_high) e_.zip2(high23, low23, pixels[count - 1].b16());
      e_.zip1(low23, low23, pixels[count - 1].b16());
    }
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      e_.emit(vector % 2 == 0 ? reg::Inst::kIdZip1_v : reg::Inst::kIdZip2_v, steps.first.h8(),
              (vector < 2 ? low01 : high01).h8(), (vector < 2 ? low23 : high23).h8());
      add_steps(steps, column, vector);
    }
  }

  // For every row of the tile whose filter covers input `column`.
  void add_steps(const Operand& steps, int column, int vector) {
    if (terms_ == Terms::kProducts) multiplier_.prepare_lanes(steps);
    for (int row = 0; row < sums_.rows; ++row) {
      const int filter_column = column - row * access_.filter_stride;
      if (filter_column < 0 || filter_column >= access_.filter_columns) continue;
      if (terms_ == Terms::kPixels) {
        multiplier_.add_bytes(sums_(row, vector), steps, ones_);
      } else {
        Registers registers(e_);
        const Operand b = multiplier_.claim_operand(registers);
        weights_.load(b.first, vector, filter_column);
        multiplier_.prepare_weights(b);
        multiplier_.add_lanes(sums_(row, vector), b, steps);
      }
    }
  }

  // Holds a pixel for each row, so that each vector of weights is loaded once.
  void go_weight_by_weight() {
    Registers registers(e_);
    const std::vector<Operand> pixels = multiplier_.claim_steps(registers, sums_.rows);
    const Gp first_row = registers.general();
    const Gp row_bytes = registers.general();
    e_.mov(first_row, first_position_);
    math_.set_product(row_bytes, column_bytes_, access_.filter_stride);
    for (int column = 0; column < access_.filter_columns; ++column) {
      if (column > 0) e_.add(first_row, first_row, column_bytes_);
      e_.mov(position_, first_row);
      for (int row = 0; row < sums_.rows; ++row) {
        if (row > 0) e_.add(position_, position_, row_bytes);
        load_pixels({pixels[row].first});
        if (terms_ == Terms::kPixels) {
          multiplier_.add_bytes(sums_(row, 0), pixels[row], ones_);
        } else {
          multiplier_.prepare_steps(pixels[row]);
        }
      }
      if (terms_ == Terms::kProducts) multiply_groups(pixels);
    }
  }

  void multiply_groups(const std::vector<Operand>& pixels) {
    stream_column([&](const Operand& b, int vector, int group_step) {
      const int step = vector / group_steps_ * group_steps_ + group_step;
      for (int row = 0; row < sums_.rows; ++row) {
        multiplier_.add(sums_(row, vector), b, pixels[row], step);
      }
    });
  }

  // Loads the pixel at `position_` of each line, or padding.
  void load_pixels(const std::vector<Vec>& pixels) {
    const Label outside = e_.newLabel();
    e_.cmp(position_, line_bytes_);
    e_.b_hs(outside);
    const bool wants_signed = flips_a(access_) && terms_ == Terms::kProducts;
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      e_.load_bytes(pixels[i], ptr(lines_[i], position_), e_.key.tile.columns);
      if (wants_signed != (access_.signed_image != 0)) multiplier_.flip(pixels[i]);
    }
    e_.later([&e = e_, outside, back = e_.here(), pixels, wants_signed] {
      e.bind(outside);
      e.ldr(kScratch.w(), at(&SlidingArgs::padding_bytes));
      if (wants_signed) e.eor(kScratch.w(), kScratch.w(), u32{0x80808080});
      for (const Vec& pixel : pixels) e.dup(pixel, kScratch.w());
      e.b(back);
    });
  }

  Emitter& e_;
  ScalarMath math_;
  const AccessKey access_;
  const Sums& sums_;
  const Terms terms_;
  const bool depthwise_;
  const int group_steps_;

  Registers registers_;
  Multiplier multiplier_;
  PanelReader weights_;
  Vec ones_;  // For Terms::kPixels.
  const std::vector<Gp> lines_;
  const Gp tap_;
  const Gp first_position_;  // Of the tile, along each line.
  const Gp position_;
  const Gp line_bytes_;
  const Gp column_bytes_;
};

void add_up(Emitter& e, const Sums& sums, Terms terms) {
  sums.each([&](const Vec& sum, int, int) { e.zero(sum); });
  LineLoop(e, sums, terms).emit();
}

// From the totals of a pixel's steps in each row's first vector, gives every column its group's.
void spread_group_totals(Emitter& e, const Sums& sums) {
  const int shift = e.key.access.group_shift;
  for (int row = 0; row < sums.rows; ++row) {
    const Vec& totals = sums(row, 0);
    for (int level = 0; level < shift; ++level) e.addp(totals, totals, totals);
    for (int vector = sums.vectors - 1; vector >= 0; --vector) {
      e.dup(sums(row, vector), totals.s(vector >> shift));
    }
  }
}

// Begins the sums with the terms of the weights' zero points. Going over the lines once more for
// them leaves all registers to the products.
void begin_with_row_terms(Emitter& e, const Sums& sums) {
  const bool depthwise = e.key.access.reading == Reading::kSlidingRows;
  add_up(e, sums.part(sums.rows, 0, depthwise ? sums.vectors : 1), Terms::kPixels);
  if (!depthwise) spread_group_totals(e, sums);
  PartColumns columns(e, {.sums = sums});
  generator::FirstValues<Arch>(e, sums, columns).add_to_row_terms();
}

}  // namespace

void emit_sliding_excess(Emitter& e) {
  Registers registers(e);
  const Sums excess(registers, 1, vectors_for(e.key.tile.columns));
  add_up(e, excess, Terms::kExcess);
  emit_keep_excess(e, excess);
}

void emit_sliding_tile(Emitter& e, int rows) {
  expect(!e.key.tile.partial, "a sliding tile sums by itself");
  Registers registers(e);
  const Sums sums(registers, rows, vectors_for(e.key.tile.columns));
  if (e.key.epilogue.row_terms) {
    begin_with_row_terms(e, sums);
  } else {
    emit_first_values(e, {.sums = sums});
  }
  if (flips_a(e.key.access)) emit_subtract_excess(e, sums);
  LineLoop(e, sums, Terms::kProducts).emit();
  emit_epilogue(e, {.sums = sums});
}

}  // namespace briskgemm::aarch64
