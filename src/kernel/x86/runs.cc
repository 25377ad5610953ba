#include "kernel/x86/runs.h"

#include <algorithm>

#include "kernel/generator/loop_nest.h"
#include "kernel/x86/epilogue.h"
#include "kernel/x86/multiplier.h"
#include "kernel/x86/panel_reader.h"
#include "kernel/x86/waiting_rows.h"

namespace briskgemm::x86 {
namespace {

// Two multipliers with a latency of four cycles need this many independent sums.
constexpr int kSumsInFlight = 8;

bool is_along_depth(const Emitter& e) { return e.key.access.reading == Reading::kAlongDepth; }

int a_bytes_in_step(const Emitter& e) {
  return is_along_depth(e) ? e.vector_bytes() : a_step_bytes(e.key.access.dot);
}

// Adds the products of all taps to a tile's sums. It holds its registers only while it lives.
class TapLoop {
 public:
  // `lane_sums` are for Reading::kOwnLaneSummed.
  TapLoop(Emitter& e, const Sums& sums, const Sums* lane_sums)
      : e_(e),
        access_(e.key.access),
        dot_(traits(access_.dot)),
        sets_{sums},
        lane_sums_(lane_sums),
        registers_(e),
        multiplier_(e),
        weights_(e),
        rows_(registers_.generals(sums.rows)),
        depth_(registers_.general()),
        limit_(registers_.general()),
        streamed_(registers_.vector()),
        held_(registers_.vectors(held_count())) {
    if (access_.pipelined) waiting_.emplace(e);
    // A small tile takes turns with copies of its sums, so that the multipliers never wait.
    if (e.isa.vnni && !dot_.float_sums && access_.reading == Reading::kShared) {
      const int sets = std::clamp(kSumsInFlight / sums.size(), 1, 4);
      for (int set = 1; set < sets; ++set) sets_.emplace_back(registers_, sums.rows, sums.vectors);
    }
    multiplier_.use_a_free_register();
  }

  void emit() {
    begin();
    const Label done = e_.newLabel();
    e_.mov(limit_, at(&Workspace::a));
    generator::point_to_rows<Arch>(e_, rows_, &KernelArgs::a_rows, limit_, depth_);
    const Gp& tap = limit_;
    e_.mov(tap, at(&KernelArgs::taps));
    e_.cmp(tap, at(&KernelArgs::taps_end));
    e_.je(done);

    const Label next_tap = e_.here();
    if (access_.reading == Reading::kShared && !dot_.float_sums) {
      weights_.skip(field_at(tap, &Tap::skipped_steps), depth_);
    }
    e_.mov(depth_, field_at(tap, &Tap::offset));
    if (has_own_lanes(access_.reading)) {
      own_lane_step(tap);
    } else {
      e_.mov(at(&Workspace::tap), tap);  // The run needs the register for its end.
      run();
      e_.mov(tap, at(&Workspace::tap));
    }
    e_.add(tap, sizeof(Tap));
    e_.cmp(tap, at(&KernelArgs::taps_end));
    e_.jne(next_tap);
    e_.bind(done);
    if (waiting_) waiting_->finish_rest(limit_);
    end();
  }

 private:
  struct Place {
    int step;
    int half;   // Of a step that is widened or folded.
    bool tail;  // The step that ends at `depth_`, where the run does.
  };

  const Sums& sums() const { return sets_[0]; }
  int halves() const { return dot_.widens ? 2 : 1; }

  int held_count() const {
    if (has_own_lanes(access_.reading)) return lane_sums_ != nullptr ? 2 : 1;
    return access_.dot == Dot::kFolded ? 1 : std::min(sums().rows, sums().vectors);
  }

  // A burst keeps 16-bit sums in the registers, and the 32-bit ones here.
  Mem wide_sum(int row, int vector) const {
    return spare_vector(e_, row * sums().vectors + vector);
  }

  void begin() {
    sums().each([&](const Vec& sum, int row, int vector) {
      if (dot_.burst_steps != 0) e_.vmovups(wide_sum(row, vector), sum);
      for (std::size_t set = 1; set < sets_.size(); ++set) e_.zero(sets_[set](row, vector));
    });
  }

  void end() {
    sums().each([&](const Vec& sum, int row, int vector) {
      if (dot_.burst_steps != 0) e_.vmovups(sum, wide_sum(row, vector));
      for (std::size_t set = 1; set < sets_.size(); ++set) {
        e_.vpaddd(sum, sum, sets_[set](row, vector));
      }
    });
  }

  void run() {
    int unroll = dot_.burst_steps;
    if (unroll == 0) unroll = std::clamp(2 * kSumsInFlight / sums().size(), 1, 4);
    e_.mov(limit_, at(&Workspace::whole_run_bytes));
    e_.add(limit_, depth_);
    if (waiting_) steps_with_waiting_rows();
    if (unroll > 1) {
      const int slack = (unroll - 1) * a_bytes_in_step(e_);
      e_.sub(limit_, slack);
      steps_until_limit(unroll);
      e_.add(limit_, slack);
    }
    steps_until_limit(1);
    if (!generator::may_have_tail(access_)) return;

    const Label no_tail = e_.newLabel();
    e_.add(depth_, at(&Workspace::tail_bytes));
    e_.cmp(depth_, limit_);
    e_.je(no_tail);
    step({.step = 0, .half = 0, .tail = true});
    close_steps(1);
    e_.bind(no_tail);
  }

  // Until the run ends, or the rows do.
  void steps_with_waiting_rows() {
    const Label done = e_.newLabel();
    e_.mov(at(&Workspace::run_end), limit_);
    const Label again = e_.here();
    waiting_->test_for_end();
    e_.je(done);
    e_.cmp(depth_, at(&Workspace::run_end));
    e_.jge(done);
    e_.hold_back([&] { waiting_->finish_row(limit_); });
    step({.step = 0, .half = 0, .tail = false});
    weights_.end_step(0);
    close_steps(1);
    e_.add(depth_, a_bytes_in_step(e_));
    e_.jmp(again);
    e_.bind(done);
    e_.mov(limit_, at(&Workspace::run_end));
  }

  void steps_until_limit(int count) {
    const Label done = e_.newLabel();
    e_.cmp(depth_, limit_);
    e_.jge(done);
    const Label again = e_.here();
    for (int index = 0; index < count; ++index) {
      step({.step = index, .half = 0, .tail = false});
      weights_.end_step(index);
    }
    close_steps(count);
    e_.add(depth_, count * a_bytes_in_step(e_));
    e_.cmp(depth_, limit_);
    e_.jl(again);
    e_.bind(done);
  }

  void close_steps(int count) {
    if (dot_.burst_steps != 0) {
      sums().each([&](const Vec& sum, int row, int vector) {
        multiplier_.widen_pairs(sum);
        e_.vpaddd(sum, sum, wide_sum(row, vector));
        e_.vmovups(wide_sum(row, vector), sum);
      });
    }
    weights_.advance(count);
  }

  // Holds the shorter side of the tile in registers, and streams the longer one past it.
  void step(Place place) {
    if (access_.dot == Dot::kFolded) return folded_step(place.step);
    const Sums& sums = sets_[place.step % sets_.size()];
    int products_left = sums.size() * halves();
    const auto multiply = [&](int row, int vector, const Vec& a, const Vec& b) {
      multiplier_.add(sums(row, vector), a, b, place.step == 0);
      e_.release(e_.held_back() / products_left);
      --products_left;
    };
    for (place.half = 0; place.half < halves(); ++place.half) {
      if (sums.vectors <= sums.rows) {
        for (int v = 0; v < sums.vectors; ++v) weights_.load(held_[v], v, place.step, place.half);
        for (int row = 0; row < sums.rows; ++row) {
          load_a(streamed_, row, place);
          for (int v = 0; v < sums.vectors; ++v) multiply(row, v, streamed_, held_[v]);
        }
      } else {
        for (int row = 0; row < sums.rows; ++row) load_a(held_[row], row, place);
        for (int v = 0; v < sums.vectors; ++v) {
          weights_.load(streamed_, v, place.step, place.half);
          for (int row = 0; row < sums.rows; ++row) multiply(row, v, held_[row], streamed_);
        }
      }
    }
  }

  // Each row flips the weights in its own way, so it reads them from memory again.
  void folded_step(int step) {
    const Vec& distances = streamed_;
    const Vec& flips = held_[0];
    sums().each([&](const Vec& sum, int row, int vector) {
      if (vector == 0) {
        load_a(distances, row, {.step = step, .half = 0, .tail = false});
        load_a(flips, row, {.step = step, .half = 1, .tail = false});
      }
      if (row == 0) weights_.prefetch_stream(vector, step);
      multiplier_.add_folded(sum, distances, flips, weights_.address(vector, step));
    });
  }

  void load_a(const Vec& to, int row, Place place) {
    int offset = (place.tail ? -1 : place.step) * a_bytes_in_step(e_);
    if (dot_.a_format != AFormat::kBytes) offset += 4 * place.half;
    const Mem from = ptr(rows_[row], depth_, 0, offset);
    if (is_along_depth(e_)) {
      e_.vmovups(to, from);
    } else {
      e_.vbroadcastss(to, from);
      if (place.tail) e_.vpsrld(to, to, at(&Workspace::tail_shift).cloneResized(16));
    }
    if (dot_.widens && dot_.a_format == AFormat::kBytes) multiplier_.pick_half(to, to, place.half);
  }

  void own_lane_step(const Gp& tap) {
    const Vec& b = held_[0];
    if (lane_sums_ != nullptr) e_.vbroadcastss(held_[1], field_at(tap, &Tap::mask));
    for (int half = 0; half < halves(); ++half) {
      for (int vector = 0; vector < sums().vectors; ++vector) {
        weights_.load(b, vector, 0, half);
        for (int row = 0; row < sums().rows; ++row) {
          e_.vmovups(streamed_, ptr(rows_[row], depth_, 0, vector * e_.vector_bytes()));
          if (lane_sums_ != nullptr && half == 0) {
            multiplier_.add_bytes((*lane_sums_)(row, vector), streamed_, held_[1]);
          }
          if (dot_.widens) multiplier_.pick_half(streamed_, streamed_, half);
          multiplier_.add(sums()(row, vector), streamed_, b);
        }
      }
    }
    weights_.advance(1);
  }

  Emitter& e_;
  const AccessKey access_;
  const DotTraits& dot_;
  std::vector<Sums> sets_;
  const Sums* const lane_sums_;

  Registers registers_;
  Multiplier multiplier_;
  PanelReader weights_;
  const std::vector<Gp> rows_;
  const Gp depth_;  // The offset of the current step in each row.
  const Gp limit_;
  const Vec streamed_;
  const std::vector<Vec> held_;
  std::optional<WaitingRows> waiting_;
};

// Leaves the total of the lanes of vector j in lane j of the row's first vector, for up to four.
void add_across_lanes(Emitter& e, const Sums& sums, int row) {
  Registers registers(e);
  const auto sum = [&](int vector) { return sums(row, std::min(vector, sums.vectors - 1)); };
  const Vec total = sum(0);
  const Vec spare = registers.vector();
  for (int vector = 0; vector < sums.vectors; vector += 2) {
    e.vpunpckhdq(spare, sum(vector), sum(vector + 1));
    e.vpunpckldq(sum(vector), sum(vector), sum(vector + 1));
    e.vpaddd(sum(vector), sum(vector), spare);
  }
  const Vec others = sums.vectors > 2 ? sum(2) : total;
  e.vpunpckhqdq(spare, total, others);
  e.vpunpcklqdq(total, total, others);
  e.vpaddd(total, total, spare);
  for (int bytes = e.vector_bytes() / 2; bytes >= 16; bytes /= 2) {
    const Vec low = Emitter::part(total, bytes);
    e.extract(spare, Emitter::part(total, 2 * bytes), bytes, bytes);
    e.vpaddd(low, low, Emitter::part(spare, bytes));
  }
}

void zero(Emitter& e, const Sums& sums) {
  sums.each([&](const Vec& sum, int, int) { e.zero(sum); });
}

void emit_tile_along_depth(Emitter& e, const Sums& sums) {
  expect(sums.vectors <= 8, "at most eight columns run along the depth");
  zero(e, sums);
  TapLoop(e, sums, nullptr).emit();
  for (int row = 0; row < sums.rows; ++row) {
    add_across_lanes(e, sums.part(sums.rows, 0, std::min(sums.vectors, 4)), row);
    if (sums.vectors <= 4) continue;
    add_across_lanes(e, sums.part(sums.rows, 4, sums.vectors - 4), row);
    e.insert_half(sums(row, 0), sums(row, 4).xmm(), 1);
  }
  const TilePart totals{.sums = sums.part(sums.rows, 0, 1)};
  emit_add_first_values(e, totals);
  emit_epilogue(e, totals);
}

// With streams, a tile's panels lie far apart in C.
std::vector<TilePart> parts_adjacent_in_c(const Emitter& e, const Sums& sums) {
  const int count = has_streams(e.key.access.fetch) ? tile_panels(e) : 1;
  const int vectors = sums.vectors / count;
  std::vector<TilePart> parts;
  parts.reserve(count);
  for (int stream = 0; stream < count; ++stream) {
    parts.push_back({.sums = sums.part(sums.rows, stream * vectors, vectors), .stream = stream});
  }
  return parts;
}

}  // namespace

void emit_run_tile(Emitter& e, int rows) {
  Registers registers(e);
  const Sums sums(registers, rows, tile_vectors(e));
  if (is_along_depth(e)) return emit_tile_along_depth(e, sums);

  std::optional<Sums> lane_sums;
  if (e.key.access.reading == Reading::kOwnLaneSummed) {
    zero(e, lane_sums.emplace(registers, rows, sums.vectors));
  }
  const Sums* const row_terms = lane_sums ? &*lane_sums : nullptr;
  const std::vector<TilePart> parts = parts_adjacent_in_c(e, sums);
  for (const TilePart& part : parts) emit_first_values(e, part);
  TapLoop(e, sums, row_terms).emit();
  if (e.key.access.pipelined) return emit_leaving_rows(e, sums);
  for (const TilePart& part : parts) emit_epilogue(e, part, row_terms);
}

void emit_run_lengths(Emitter& e) {
  generator::split_runs<Arch>(e, generator::may_have_tail(e.key.access) ? a_bytes_in_step(e) : 0);
}

}  // namespace briskgemm::x86
