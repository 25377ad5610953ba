#include "kernel/aarch64/blocks.h"

#include "kernel/aarch64/epilogue.h"
#include "kernel/aarch64/multiplier.h"
#include "kernel/generator/totals.h"

namespace briskgemm::aarch64 {
namespace {

using Totals = generator::Totals<Arch>;

// A chunk of a row is two vectors of four steps.
constexpr int kChunkVectors = kChunkDepth / kVectorBytes;
constexpr int kVectorSteps = kChunkSteps / kChunkVectors;

// Adds all chunks to the totals. It holds a chunk of each row in registers, and takes the columns
// past them one vector at a time. It holds its registers only while it lives.
class ChunkLoop {
 public:
  ChunkLoop(Emitter& e, const Totals& totals)
      : e_(e),
        math_(e),
        format_(block_format(e.key.access)),
        totals_(totals),
        registers_(e),
        multiplier_(e),
        a_(multiplier_.claim_steps(registers_, totals.rows * kChunkVectors)),
        chunk_scales_(registers_.vectors(totals.rows)),
        sums_(registers_, totals.rows, 1),
        b_(multiplier_.claim_operand(registers_)),
        spare_(registers_.vector()),
        low_halves_(registers_.vector()),
        rows_(registers_.generals(totals.rows)),
        to_chunk_scale_(registers_.general()),
        header_(registers_.general()),
        codes_(registers_.general()),
        bytes_left_(registers_.general()),
        chunks_left_(registers_.general()) {}

  // The vector registers that it claims at most.
  static int registers_needed(const Emitter& e, int rows) {
    const int operand = operand_registers(e.key.access);
    return rows * (kChunkVectors * operand + 2) + operand + 3;
  }

  void emit() {
    math_.set(codes_, &Workspace::a);
    generator::point_to_rows<Arch>(e_, rows_, &KernelArgs::a_rows, codes_, header_);
    math_.set(to_chunk_scale_, &KernelArgs::chunk_scales_offset);
    math_.set(bytes_left_, &KernelArgs::run_bytes);
    math_.set(codes_, &Workspace::b);
    if (format_.bits() == 4) e_.movi(low_halves_.b16(), 0x0f);

    const Label done = e_.newLabel();
    const Label next_block = e_.here();
    math_.set(chunks_left_, &KernelArgs::block_chunks);
    e_.mov(header_, codes_);
    e_.add(codes_, codes_, format_.header_bytes());

    const Label next_chunk = e_.here();
    load_rows();
    for (int vector = 0; vector < totals_.vectors; ++vector) {
      start_sums(vector);
      multiply(vector);
      add_to_totals(vector);
    }
    e_.add(codes_, codes_, format_.chunk_bytes());
    e_.subs(bytes_left_, bytes_left_, kChunkDepth);
    e_.b_le(done);
    e_.subs(chunks_left_, chunks_left_, 1);
    e_.b_ne(next_chunk);
    e_.b(next_block);
    e_.bind(done);
  }

 private:
  const Operand& a(int row, int step) const {
    return a_[row * kChunkVectors + step / kVectorSteps];
  }
  Vec chunk_scale(int row) const { return chunk_scales_[row].s(offsetof(ChunkScale, scale) / 4); }
  Vec chunk_start(int row) const { return chunk_scales_[row].s(offsetof(ChunkScale, start) / 4); }

  // Loads a chunk of each row, and moves past it.
  void load_rows() {
    for (int row = 0; row < totals_.rows; ++row) {
      e_.ldr(chunk_scales_[row].d(), ptr(rows_[row], to_chunk_scale_));
      const Operand& first = a(row, 0);
      const Operand& second = a(row, kVectorSteps);
      e_.ldp(first.first.q(), second.first.q(), reg::ptr_post(rows_[row], kChunkDepth));
      multiplier_.prepare_steps(first);
      multiplier_.prepare_steps(second);
    }
    e_.sub(to_chunk_scale_, to_chunk_scale_, kChunkDepth - sizeof(ChunkScale));
  }

  // From the header: the values of a vector's columns, which take `bytes` each from `offset` on.
  void load_of_block(const Vec& to, int vector, int offset, int bytes) {
    e_.load_bytes(to, ptr(header_, offset + vector * kLanes * bytes), kLanes * bytes);
  }

  // Makes up for any zero points, and for the offset of the codes unless flipping removes it.
  void start_sums(int vector) {
    const bool has_offset = !flips_codes(e_.key.access);
    const Vec& factors = spare_;
    if (format_.zero_points) {
      load_of_block(factors, vector, format_.zero_points_offset(), 2);
      if (has_offset) {
        e_.ldr(b_.first.q(), e_.constant(static_cast<u32>(format_.code_offset())));
        e_.saddw(factors, b_.first, factors.h4());
      } else {
        e_.sxtl(factors, factors.h4());
      }
    }
    sums_.each([&](const Vec& sum, int row, int) {
      if (format_.zero_points) {
        e_.mul(sum, factors, chunk_start(row));
      } else if (has_offset) {
        e_.dup(sum, chunk_start(row));
      } else {
        e_.zero(sum);
      }
    });
  }

  void multiply(int vector) {
    for (int step = 0; step < kChunkSteps; ++step) {
      const Mem from =
          ptr(codes_, step * format_.bits() / 8 * kCodeRowBytes + vector * kVectorBytes);
      if (format_.bits() == 8) {
        e_.ldr(b_.first.q(), from);
      } else if (step % 2 == 0) {
        e_.ldr(spare_.q(), from);
        e_.and_(b_.first.b16(), spare_.b16(), low_halves_.b16());
      } else {
        e_.ushr(b_.first.b16(), spare_.b16(), 4);
      }
      multiplier_.prepare_weights(b_);
      sums_.each([&](const Vec& sum, int row, int) {
        multiplier_.add(sum, b_, a(row, step), step % kVectorSteps);
      });
    }
  }

  void add_to_totals(int vector) {
    const Vec& scales = spare_;
    load_of_block(scales, vector, 0, format_.scale_bytes());
    if (!format_.float_scales) e_.fcvtl(scales, scales.h4());
    sums_.each([&](const Vec& sum, int row, int) {
      e_.scvtf(sum, sum);
      e_.fmul(sum, sum, chunk_scale(row));
      if (totals_.in_registers) {
        e_.fmla((*totals_.in_registers)(row, vector), sum, scales);
        return;
      }
      const Vec& total = b_.first;
      e_.ldr(total.q(), totals_.in_memory(e_, row, vector));
      e_.fmla(total, sum, scales);
      e_.str(total.q(), totals_.in_memory(e_, row, vector));
    });
  }

  Emitter& e_;
  ScalarMath math_;
  const BlockFormat format_;
  const Totals& totals_;

  Registers registers_;
  Multiplier multiplier_;
  const std::vector<Operand> a_;
  const std::vector<Vec> chunk_scales_;
  const Sums sums_;  // The integer sums of one vector and one chunk.
  const Operand b_;
  const Vec spare_;
  const Vec low_halves_;
  const std::vector<Gp> rows_;  // Each points to its row's current chunk.
  const Gp to_chunk_scale_;     // From there to the chunk's ChunkScale.
  const Gp header_;
  const Gp codes_;
  const Gp bytes_left_;
  const Gp chunks_left_;  // In the current block.
};

}  // namespace

void emit_block_tile(Emitter& e, int rows) {
  constexpr int kPartVectors = 4;
  Registers registers(e);
  const Totals totals(e, registers, rows, vectors_for(e.key.tile.columns),
                      ChunkLoop::registers_needed(e, rows));
  totals.begin(e, kPartVectors, [&](const TilePart& part) { emit_first_values(e, part); });
  ChunkLoop(e, totals).emit();
  totals.finish(e, kPartVectors, [&](const TilePart& part) { emit_epilogue(e, part); });
}

}  // namespace briskgemm::aarch64
