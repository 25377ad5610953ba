#include "kernel/aarch64/blocks.h"

#include "kernel/aarch64/epilogue.h"
#include "kernel/aarch64/multiplier.h"
#include "kernel/aarch64/row_pairs.h"
#include "kernel/generator/totals.h"

namespace briskgemm::aarch64 {
namespace {

using Totals = generator::Totals<Arch>;

// A chunk of a row is two vectors of four steps.
constexpr int kChunkVectors = kChunkDepth / kVectorBytes;
constexpr int kVectorSteps = kChunkSteps / kChunkVectors;

static_assert(offsetof(ChunkScale, scale) == 0 && offsetof(ChunkScale, start) == 4);

// Adds all chunks to the totals. It holds a chunk of each row in registers, and takes the columns
// past them one vector at a time. It holds its registers only while it lives.
class ChunkLoop {
 public:
  // With `flipped`, 8-bit codes are multiplied as the signed values that they stand for.
  ChunkLoop(Emitter& e, const Totals& totals, bool flipped)
      : e_(e),
        format_(block_format(e.key.access)),
        has_offset_(!flipped),
        totals_(totals),
        registers_(e),
        sums_(registers_, totals.rows, 1),
        mask_(registers_.vector().b16()),
        rows_(registers_.generals(totals.rows)),
        to_chunk_scale_(registers_.general()),
        header_(registers_.general()),
        codes_(registers_.general()) {}
  virtual ~ChunkLoop() = default;

  void emit() {
    ScalarMath math(e_);
    const Gp bytes_left = registers_.general();
    const Gp chunks_left = registers_.general();  // In the current block.
    math.set(codes_, &Workspace::a);
    generator::point_to_rows<Arch>(e_, rows_, &KernelArgs::a_rows, codes_, header_);
    math.set(to_chunk_scale_, &KernelArgs::chunk_scales_offset);
    math.set(bytes_left, &KernelArgs::run_bytes);
    math.set(codes_, &Workspace::b);
    e_.movi(mask_, format_.bits() == 4 ? 0x0f : 0x80);

    const Label done = e_.newLabel();
    const Label next_block = e_.here();
    math.set(chunks_left, &KernelArgs::block_chunks);
    e_.mov(header_, codes_);
    e_.add(codes_, codes_, format_.header_bytes());

    const Label next_chunk = e_.here();
    load_rows();
    e_.sub(to_chunk_scale_, to_chunk_scale_, kChunkDepth - sizeof(ChunkScale));
    for (int vector = 0; vector < totals_.vectors; ++vector) {
      start_sums(vector);
      multiply(vector);
      add_to_totals(vector);
    }
    e_.add(codes_, codes_, format_.chunk_bytes());
    e_.subs(bytes_left, bytes_left, kChunkDepth);
    e_.b_le(done);
    e_.subs(chunks_left, chunks_left, 1);
    e_.b_ne(next_chunk);
    e_.b(next_block);
    e_.bind(done);
  }

 protected:
  // Calls load_row() for each.
  virtual void load_rows() = 0;
  // Adds the chunk's products with one vector of columns to the sums.
  virtual void multiply(int vector) = 0;

  // The factors that the sum of `row` takes from its ChunkScale: a vector, or a single lane.
  virtual Vec chunk_scale(int row) const = 0;
  virtual Vec chunk_start(int row) const = 0;
  // From a value for each column, those that the sums of even and of odd rows take.
  virtual std::array<Vec, 2> spread_columns(Registers& registers, const Vec& values) = 0;

  // Loads a row's chunk and its ChunkScale, and moves past them.
  void load_row(int row, const Vec& first, const Vec& second, const Vec& scale) {
    e_.ldr(scale.d(), ptr(rows_[row], to_chunk_scale_));
    e_.ldp(first.q(), second.q(), reg::ptr_post(rows_[row], kChunkDepth));
  }

  // With 4 bits, those of two steps.
  void load_codes(const Vec& to, int vector, int step) {
    e_.ldr(to.q(), ptr(codes_, step * format_.bits() / 8 * kCodeRowBytes + vector * kVectorBytes));
    if (!has_offset_) e_.eor(to.b16(), to.b16(), mask_);
  }

  // Of 4-bit codes: those of the even step, or of the odd one.
  void pick_codes(const Vec& to, const Vec& both, int step) {
    if (step % 2 == 0) {
      e_.and_(to.b16(), both.b16(), mask_);
    } else {
      e_.ushr(to.b16(), both.b16(), 4);
    }
  }

  Emitter& e_;
  const BlockFormat format_;
  const bool has_offset_;
  const Totals& totals_;
  Registers registers_;
  const Sums sums_;  // The integer sums of one vector and one chunk.

 private:
  // From the header: the values of a vector's columns, which take `bytes` each from `offset` on.
  void load_of_block(const Vec& to, int vector, int offset, int bytes) {
    e_.load_bytes(to, ptr(header_, offset + vector * kLanes * bytes), kLanes * bytes);
  }

  // Makes up for any offset of the codes, and for any zero points.
  void start_sums(int vector) {
    if (format_.zero_points) return start_with_zero_points(vector);
    sums_.each([&](const Vec& sum, int row, int) {
      if (!has_offset_) {
        e_.zero(sum);
      } else if (chunk_start(row).hasElementIndex()) {
        e_.dup(sum, chunk_start(row));
      } else {
        e_.copy(sum, chunk_start(row));
      }
    });
  }

  void start_with_zero_points(int vector) {
    Registers registers(e_);
    const Vec values = registers.vector();
    load_of_block(values, vector, format_.zero_points_offset(), 2);
    if (has_offset_) {
      const Vec offset = registers.vector();
      e_.ldr(offset.q(), e_.constant(static_cast<u32>(format_.code_offset())));
      e_.saddw(values, offset, values.h4());
    } else {
      e_.sxtl(values, values.h4());
    }
    const std::array<Vec, 2> factors = spread_columns(registers, values);
    sums_.each(
        [&](const Vec& sum, int row, int) { e_.mul(sum, factors[row % 2], chunk_start(row)); });
  }

  void add_to_totals(int vector) {
    Registers registers(e_);
    const Vec values = registers.vector();
    const Vec total = registers.vector();
    load_of_block(values, vector, 0, format_.scale_bytes());
    if (!format_.float_scales) e_.fcvtl(values, values.h4());
    const std::array<Vec, 2> scales = spread_columns(registers, values);
    sums_.each([&](const Vec& sum, int row, int) {
      e_.scvtf(sum, sum);
      e_.fmul(sum, sum, chunk_scale(row));
      if (totals_.in_registers) {
        e_.fmla((*totals_.in_registers)(row, vector), sum, scales[row % 2]);
        return;
      }
      e_.ldr(total.q(), totals_.in_memory(e_, row, vector));
      e_.fmla(total, sum, scales[row % 2]);
      e_.str(total.q(), totals_.in_memory(e_, row, vector));
    });
  }

  const Vec mask_;              // For picking 4-bit codes, or for flipping 8-bit ones.
  const std::vector<Gp> rows_;  // Each points to its row's current chunk.
  const Gp to_chunk_scale_;     // From there to the chunk's ChunkScale.
  const Gp header_;
  const Gp codes_;
};

class RowByRow : public ChunkLoop {
 public:
  RowByRow(Emitter& e, const Totals& totals)
      : ChunkLoop(
            e, totals,
            e.key.access.dot == Dot::kInt8Blocks && method_of(e.key.access) == Method::kSignedDot),
        multiplier_(e),
        a_(multiplier_.claim_steps(registers_, totals.rows * kChunkVectors)),
        chunk_scales_(registers_.vectors(totals.rows)) {}

  // The vector registers that it claims at most.
  static int registers_needed(const Emitter& e, int rows) {
    const int operand = operand_registers(e.key.access);
    return rows * (kChunkVectors * operand + 2) + operand + 3;
  }

 private:
  const Operand& a(int row, int step) const {
    return a_[row * kChunkVectors + step / kVectorSteps];
  }
  Vec chunk_scale(int row) const override { return chunk_scales_[row].s(0); }
  Vec chunk_start(int row) const override { return chunk_scales_[row].s(1); }

  std::array<Vec, 2> spread_columns(Registers& /*registers*/, const Vec& values) override {
    return {values, values};
  }

  void load_rows() override {
    for (int row = 0; row < totals_.rows; ++row) {
      load_row(row, a(row, 0).first, a(row, kVectorSteps).first, chunk_scales_[row]);
    }
    for (const Operand& steps : a_) multiplier_.prepare_steps(steps);
  }

  void multiply(int vector) override {
    Registers registers(e_);
    const Operand b = multiplier_.claim_operand(registers);
    const Vec both = registers.vector();
    for (int step = 0; step < kChunkSteps; ++step) {
      if (format_.bits() == 8) {
        load_codes(b.first, vector, step);
      } else {
        if (step % 2 == 0) load_codes(both, vector, step);
        pick_codes(b.first, both, step);
      }
      multiplier_.prepare_weights(b);
      sums_.each([&](const Vec& sum, int row, int) {
        multiplier_.add(sum, b, a(row, step), step % kVectorSteps);
      });
    }
  }

  Multiplier multiplier_;
  const std::vector<Operand> a_;
  const std::vector<Vec> chunk_scales_;
};

// The sums and the totals are laid out as row_pairs.h says. Of four steps, the even ones are
// multiplied together and then the odd ones, so 4-bit codes can be interleaved before they are
// picked.
class PairByPair : public ChunkLoop {
 public:
  PairByPair(Emitter& e, const Totals& totals)
      : ChunkLoop(e, totals, e.key.access.dot == Dot::kInt8Blocks),
        pairs_(totals.rows / 2),
        scales_(registers_.vectors(pairs_)),
        starts_(registers_.vectors(pairs_)) {
    for (auto& of_vector : a_) {
      for (std::vector<Vec>& two_steps : of_vector) two_steps = registers_.vectors(pairs_);
    }
  }

 private:
  Vec chunk_scale(int row) const override { return scales_[row / 2]; }
  Vec chunk_start(int row) const override { return starts_[row / 2]; }

  std::array<Vec, 2> spread_columns(Registers& registers, const Vec& values) override {
    const Vec right = registers.vector();
    e_.dup(right.d2(), values.d(1));
    e_.dup(values.d2(), values.d(0));
    return {values, right};
  }

  void load_rows() override {
    Registers registers(e_);
    const std::vector<Vec> upper = registers.vectors(kChunkVectors);
    for (int pair = 0; pair < pairs_; ++pair) {
      const Vec& scale = scales_[pair];
      const Vec& start = starts_[pair];
      load_row(2 * pair, upper[0], upper[1], scale);
      load_row(2 * pair + 1, a_[0][1][pair], a_[1][1][pair], start);
      for (int i = 0; i < kChunkVectors; ++i) {
        e_.uzp1(a_[i][0][pair], upper[i], a_[i][1][pair]);
        e_.uzp2(a_[i][1][pair], upper[i], a_[i][1][pair]);
      }
      e_.zip1(start.d2(), scale.d2(), start.d2());
      e_.trn1(scale, start, start);
      e_.trn2(start, start, start);
    }
  }

  void multiply(int vector) override {
    Registers registers(e_);
    const Vec first = registers.vector();
    const Vec second = registers.vector();
    for (int i = 0; i < kChunkVectors; ++i) {
      for (int odd = 0; odd < format_.bits() / 4; ++odd) {
        load_codes(first, vector, i * kVectorSteps + odd);
        load_codes(second, vector, i * kVectorSteps + odd + 2);
        each_two_columns(e_, first, second, [&](const Vec& codes, int half) {
          if (format_.bits() == 8) return emit_pair_products(e_, sums_, 0, half, a_[i][odd], codes);
          Registers more(e_);
          const Vec picked = more.vector();
          for (int step = 0; step < 2; ++step) {
            pick_codes(picked, codes, step);
            emit_pair_products(e_, sums_, 0, half, a_[i][step], picked);
          }
        });
      }
    }
  }

  const int pairs_;
  const std::vector<Vec> scales_;
  const std::vector<Vec> starts_;
  std::vector<Vec> a_[kChunkVectors][2];  // The even steps of each pair, and the odd ones.
};

}  // namespace

void emit_block_tile(Emitter& e, int rows) {
  constexpr int kPartVectors = 4;
  const bool in_pairs = 2 * row_pairs(e.key.access, rows) == rows;
  Registers registers(e);
  const Totals totals(e, registers, rows, vectors_for(e.key.tile.columns),
                      in_pairs ? kVectorRegisters : RowByRow::registers_needed(e, rows));
  totals.begin(e, kPartVectors, [&](const TilePart& part) {
    emit_first_values(e, part);
    if (in_pairs) emit_swap_pair_layout(e, part.sums);
  });
  if (in_pairs) {
    PairByPair(e, totals).emit();
  } else {
    RowByRow(e, totals).emit();
  }
  totals.finish(e, kPartVectors, [&](const TilePart& part) {
    if (in_pairs) emit_swap_pair_layout(e, part.sums);
    emit_epilogue(e, part);
  });
}

}  // namespace briskgemm::aarch64
