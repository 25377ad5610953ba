#include "kernel/aarch64/runs.h"

#include <optional>

#include "kernel/aarch64/epilogue.h"
#include "kernel/aarch64/multiplier.h"
#include "kernel/aarch64/panel_reader.h"
#include "kernel/aarch64/row_pairs.h"
#include "kernel/aarch64/tiles.h"
#include "kernel/aarch64/weight_stream.h"
#include "kernel/generator/loop_nest.h"

namespace briskgemm::aarch64 {
namespace {

// The sums that a TapLoop adds to besides the products'.
struct SideSums {
  const Sums* lane_sums = nullptr;  // For Reading::kOwnLaneSummed.
  const Sums* excess = nullptr;     // One row, for Multiplier::add_excess().
};

// Adds the products of all taps to a tile's sums. It holds its registers only while it lives.
class TapLoop {
 public:
  TapLoop(Emitter& e, const TilePart& part, SideSums side)
      : e_(e),
        math_(e),
        access_(e.key.access),
        sums_(part.sums),
        first_vector_(part.first_vector),
        side_(side),
        pairs_(row_pairs(access_, sums_.rows)),
        registers_(e),
        multiplier_(e),
        weights_(e),
        rows_(registers_.generals(sums_.rows)),
        depth_(registers_.general()),
        limit_(registers_.general()),
        tap_(registers_.general()) {}

  void emit() {
    const Label done = e_.newLabel();
    math_.set(limit_, &Workspace::a);
    generator::point_to_rows<Arch>(e_, rows_, &KernelArgs::a_rows, limit_, depth_);
    math_.set(tap_, &KernelArgs::taps);
    math_.compare(tap_, &KernelArgs::taps_end);
    e_.b_eq(done);

    const Label next_tap = e_.here();
    e_.ldr(depth_, field_at(tap_, &Tap::offset));
    if (has_own_lanes(access_.reading)) {
      own_lane_step();
    } else {
      if (!traits(access_.dot).float_sums) weights_.skip(field_at(tap_, &Tap::skipped_steps));
      run();
    }
    e_.add(tap_, tap_, sizeof(Tap));
    math_.compare(tap_, &KernelArgs::taps_end);
    e_.b_ne(next_tap);
    e_.bind(done);
  }

 private:
  // A step of any dot here is four bytes of A.
  static constexpr int kStepBytes = 4;

  void run() {
    const int unroll = kVectorBytes / kStepBytes;
    const int slack = (unroll - 1) * kStepBytes;
    math_.set(limit_, &Workspace::whole_run_bytes);
    e_.add(limit_, limit_, depth_);
    e_.sub(limit_, limit_, slack);
    steps_until_limit(unroll);
    e_.add(limit_, limit_, slack);
    steps_until_limit(1);
    if (!generator::may_have_tail(access_)) return;

    const Label no_tail = e_.newLabel();
    math_.set(kScratch, &Workspace::tail_bytes);
    e_.cbz(kScratch, no_tail);
    e_.add(depth_, depth_, kScratch);
    e_.sub(depth_, depth_, kStepBytes);
    math_.set(limit_, &Workspace::tail_shift);
    is_tail_ = true;
    steps(1);
    is_tail_ = false;
    e_.bind(no_tail);
  }

  void steps_until_limit(int count) {
    const Label done = e_.newLabel();
    e_.cmp(depth_, limit_);
    e_.b_ge(done);
    const Label again = e_.here();
    steps(count);
    e_.cmp(depth_, limit_);
    e_.b_lt(again);
    e_.bind(done);
  }

  // Multiplies `count` steps, and moves past them.
  void steps(int count) {
    if (pairs_ == 0) {
      steps_row_by_row(count);
    } else {
      for (int first = 0; first < count; first += 2) steps_in_pairs(first, std::min(count, 2));
    }
    weights_.advance(count);
  }

  // Loads `count` steps of a row, and zeros behind them. A tail's shift is in `limit_`.
  void load_a(const Vec& to, int row, int count) {
    const Mem from = ptr(rows_[row], depth_);
    if (!is_tail_) return e_.load_bytes(to, from, count * kStepBytes);
    e_.ldr(kScratch.w(), from);
    e_.lsr(kScratch.w(), kScratch.w(), limit_.w());
    e_.fmov(to.s(), kScratch.w());
  }

  // Holds the steps of each row in a register, and streams the weights past them.
  void steps_row_by_row(int count) {
    Registers registers(e_);
    const std::vector<Operand> a = multiplier_.claim_steps(registers, sums_.rows);
    for (int row = 0; row < sums_.rows; ++row) {
      load_a(a[row].first, row, count);
      if (flips_a(access_)) multiplier_.flip(a[row].first);
      multiplier_.prepare_steps(a[row]);
    }
    e_.add(depth_, depth_, count * kStepBytes);
    for (int step = 0; step < count; ++step) {
      stream_weights(e_, weights_, multiplier_, first_vector_, sums_.vectors, step,
                     [&](const Operand& b, int vector) {
                       add_excess(b, vector);
                       for (int row = 0; row < sums_.rows; ++row) {
                         multiplier_.add(sums_(row, vector), b, a[row], step);
                       }
                     });
      weights_.end_step();
    }
  }

  // One or two steps from `first` on. A last row that has no partner is multiplied as usual.
  void steps_in_pairs(int first, int count) {
    Registers registers(e_);
    const std::vector<Vec> a = registers.vectors(pairs_);
    const std::vector<Operand> lone = multiplier_.claim_steps(registers, sums_.rows % 2);
    const std::vector<Vec> b = registers.vectors(2);
    for (int pair = 0; pair < pairs_; ++pair) {
      load_a(a[pair], 2 * pair, count);
      load_a(b[0], 2 * pair + 1, count);
      e_.zip1(a[pair].d2(), a[pair].d2(), b[0].d2());
    }
    if (!lone.empty()) load_a(lone[0].first, sums_.rows - 1, count);
    e_.add(depth_, depth_, count * kStepBytes);
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      for (int step = 0; step < count; ++step) {
        weights_.load(b[step], vector, first + step);
        if (lone.empty()) continue;
        multiplier_.add(sums_(sums_.rows - 1, vector), {b[step], {}}, lone[0], step);
      }
      // After a single step A has zeros, so any weights will do.
      each_two_columns(e_, b[0], b[count - 1], [&](const Vec& weights, int half) {
        emit_pair_products(e_, sums_, vector, half, a, weights);
      });
    }
  }

  void own_lane_step() {
    Registers registers(e_);
    const Operand a = multiplier_.claim_operand(registers);
    const Vec mask = registers.vector();
    if (side_.lane_sums != nullptr) e_.broadcast(mask, field_at(tap_, &Tap::mask));
    std::vector<Operand> b;
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      b.push_back(multiplier_.claim_operand(registers));
      weights_.load(b.back().first, vector, 0);
      multiplier_.prepare_weights(b.back());
      add_excess(b.back(), vector);
    }
    sums_.each([&](const Vec& sum, int row, int vector) {
      if (vector == 0) e_.add(limit_, rows_[row], depth_);
      e_.ldr(a.first.q(), ptr(limit_, vector * kVectorBytes));
      if (side_.lane_sums != nullptr) {
        multiplier_.add_bytes((*side_.lane_sums)(row, vector), a, mask);
      }
      if (flips_a(access_)) multiplier_.flip(a.first);
      multiplier_.prepare_lanes(a);
      multiplier_.add_lanes(sum, b[vector], a);
    });
    weights_.advance(1);
  }

  void add_excess(const Operand& b, int vector) {
    if (side_.excess != nullptr) multiplier_.add_excess((*side_.excess)(0, vector), b.first);
  }

  Emitter& e_;
  ScalarMath math_;
  const AccessKey access_;
  const Sums& sums_;
  const int first_vector_;
  const SideSums side_;
  const int pairs_;
  bool is_tail_ = false;  // The step being emitted is the one that ends where the run does.

  Registers registers_;
  Multiplier multiplier_;
  PanelReader weights_;
  const std::vector<Gp> rows_;
  const Gp depth_;  // The offset of the current step in each row.
  const Gp limit_;
  const Gp tap_;
};

void zero(Emitter& e, const Sums& sums) {
  sums.each([&](const Vec& sum, int, int) { e.zero(sum); });
}

// A block's first tile finds the excess on its way, so that B is read no more often for it.
void add_flipped_products(Emitter& e, const TilePart& part, const Sums* lane_sums) {
  const Label done = e.newLabel();
  if (part.sums.rows == e.key.tile.rows) {
    const Label later_tile = e.newLabel();
    e.ldr(kScratch, at(&Workspace::row));
    e.cbnz(kScratch, later_tile);
    Registers registers(e);
    const Sums excess(registers, 1, part.sums.vectors);
    zero(e, excess);
    TapLoop(e, part, {.lane_sums = lane_sums, .excess = &excess}).emit();
    emit_keep_excess(e, excess);
    e.b(done);
    e.bind(later_tile);
  }
  TapLoop(e, part, {.lane_sums = lane_sums}).emit();
  e.bind(done);
  emit_subtract_excess(e, part.sums);
}

void emit_pass(Emitter& e, int rows, int first_vector, int vectors) {
  Registers registers(e);
  const TilePart part{.sums = Sums(registers, rows, vectors), .first_vector = first_vector};
  std::optional<Sums> lane_sums;
  if (e.key.access.reading == Reading::kOwnLaneSummed) {
    zero(e, lane_sums.emplace(registers, rows, vectors));
  }
  const Sums* const row_terms = lane_sums ? &*lane_sums : nullptr;

  if (row_pairs(e.key.access, rows) > 0) {
    zero(e, part.sums);
    TapLoop(e, part, {}).emit();
    emit_swap_pair_layout(e, part.sums);
    emit_add_first_values(e, part);
  } else if (flips_a(e.key.access)) {
    emit_first_values(e, part);
    add_flipped_products(e, part, row_terms);
  } else {
    emit_first_values(e, part);
    TapLoop(e, part, {.lane_sums = row_terms}).emit();
  }
  emit_epilogue(e, part, row_terms);
}

}  // namespace

void emit_run_tile(Emitter& e, int rows) {
  const int vectors = vectors_for(e.key.tile.columns);
  const int in_pass = pass_vectors(e.key.access, rows, vectors);
  for (int first = 0; first < vectors; first += in_pass) {
    emit_pass(e, rows, first, std::min(in_pass, vectors - first));
  }
}

}  // namespace briskgemm::aarch64
